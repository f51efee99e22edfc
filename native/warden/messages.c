/* Refuses a message that names an address. One of a pair of datagram sockets could otherwise reach any other socket. */
#include "warden.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_MESSAGES = 1024 }; /* The kernel sends no more than this in one call. */

static int judge_header(pid_t thread, uint64_t address) {
    struct msghdr header;
    if (read_memory(thread, address, &header, sizeof header) != sizeof header) return EFAULT;
    return header.msg_name && header.msg_namelen ? EACCES : GO_AHEAD;
}

int judge_message(const struct call *call) { return judge_header(call->thread, call->arguments[1]); }

int judge_messages(const struct call *call) {
    for (unsigned index = 0; index < (unsigned)call->arguments[2] && index < MOST_MESSAGES; index++) {
        int verdict = judge_header(call->thread, call->arguments[1] + index * sizeof(struct mmsghdr));
        if (verdict != GO_AHEAD) return verdict;
    }
    return GO_AHEAD;
}

/* A hunt must know which call wanted the network, so that no scenario makes that call outside the seal. */
int judge_internet_socket(const struct call *call) {
    (void)call;
    int journal = open(seal.journal, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (journal < 0) return EACCES;
    ssize_t written = write(journal, "~\n", 2);
    (void)written; /* The socket is refused all the same. */
    close(journal);
    return EACCES;
}

#endif
