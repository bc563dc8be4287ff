id: design-review
name: Design review
description: One model family writes a design, and revises it until two others approve
phases:
  - id: design
    kind: review
    title: Write the design
    description: |
      Write a design for this request:

      {{ inputs.request }}

      Cover the goals and what is left out; the parts and their interfaces; the data and who owns
      it; how it fails and recovers; the alternatives and why they lost; how it will be tested and
      rolled out; and the questions still open. Prefer the simplest design that meets the request.
    repository: true
    doer: { lineage: anthropic }
    reviewer:
      require: 2
      crossLineage: true
      candidates: [{ lineage: google }, { lineage: openai }]
    iterate: { maxRounds: 3, onDisagreement: continue }
