// Talking to the server. The token is kept only in this tab's session storage, so it is never in a cookie, which every
// port of this host would get. A tab that lacks it asks the other tabs of this origin.

const tabs = new BroadcastChannel("token");
const PATIENCE_MS = 60_000;
let isSignedIn = false;

/** The server's refusal. `hint` is the cure, which `message` does not repeat. */
export class Refusal extends Error {
  constructor(status, { message, hint }) {
    super(hint ? message.slice(0, -`; ${hint}`.length) : message);
    this.status = status;
    this.hint = hint;
  }
}

/** Takes the token from the address, if it is there. `onToken` is called whenever another tab hands one over. */
export async function signIn(onToken) {
  tabs.onmessage = ({ data }) => {
    if (isSignedIn && data.wanted) tabs.postMessage({ token: sessionStorage.token });
    if (!isSignedIn && data.token && data.token !== sessionStorage.token) {
      sessionStorage.token = data.token;
      onToken();
    }
  };
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token") && !given.has("code")) return;
  history.replaceState(null, "", location.pathname + location.search);
  if (given.has("token")) {
    sessionStorage.token = given.get("token");
  } else {
    sessionStorage.token = (await ask("/sign-in", { method: "POST", body: given.get("code") })).token;
  }
}

async function ask(path, options) {
  const response = await fetch(path, { ...options, headers: { authorization: `Bearer ${sessionStorage.token}` } });
  isSignedIn = response.status !== 401;
  if (!isSignedIn) tabs.postMessage({ wanted: true });
  const answer = await response.json();
  if (!response.ok) throw new Refusal(response.status, answer);
  return answer;
}

export function get(path) {
  return ask(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
}

/** Checks are a repository's own commands, so they run only once the person has seen them and agreed. */
export async function post(path, body) {
  try {
    return await ask(path, { method: "POST", body: JSON.stringify(body) });
  } catch (error) {
    const needsTrust = error.hint?.includes("--trust-checks") && !body.trust_checks;
    if (!needsTrust || !confirm(`${error.message}\n\nRun them?`)) throw error;
    return post(path, { ...body, trust_checks: true });
  }
}
