/* Preloaded into `implement`, this kills it at the DIE_AT'th point at which a crash could matter:
 * halfway through and after each write to a file, after each sync, and after each start of a child.
 * With DIE_IN, it leaves other processes alone until one has that word as its first argument.
 * It keeps fault injection out of the product. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static long left;

__attribute__((constructor)) static void arm(int count, char **words) {
    const char *victim = getenv("DIE_IN");
    if (victim && (count < 2 || strcmp(words[1], victim) != 0)) return;
    left = atol(getenv("DIE_AT"));
    unsetenv("LD_PRELOAD");
}

static int is_due(void) { return __atomic_sub_fetch(&left, 1, __ATOMIC_SEQ_CST) == 0; }

/* DIED names a directory to make, which tells of a death that no parent sees. */
static void die(void) {
    if (getenv("DIED")) mkdir(getenv("DIED"), 0700);
    kill(getpid(), SIGKILL);
}

static long after(long result) {
    if (is_due()) die();
    return result;
}

ssize_t write(int fd, const void *bytes, size_t length) {
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) return REAL(write)(fd, bytes, length);
    if (is_due()) {
        REAL(write)(fd, bytes, length / 2);
        die();
    }
    return after(REAL(write)(fd, bytes, length));
}

/* A state is renamed into place between these two. */
int fdatasync(int fd) { return after(REAL(fdatasync)(fd)); }
int fsync(int fd) { return after(REAL(fsync)(fd)); }

/* A request has gone out, and its answer is never read. */
ssize_t writev(int fd, const struct iovec *parts, int count) { return after(REAL(writev)(fd, parts, count)); }

int posix_spawnp(pid_t *pid, const char *program, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const args[], char *const env[]) {
    return after(REAL(posix_spawnp)(pid, program, actions, attributes, args, env));
}
