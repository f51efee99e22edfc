/* Refuses a message that names an address. One of a pair of datagram sockets could otherwise reach any other socket. */
#include "warden.h"

#ifdef __linux__

#include <errno.h>
#include <sys/socket.h>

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

#endif
