/* The seccomp filter, which covers what Landlock does not. Each rule either refuses a system call, or has the caller
 * wait while one of the warden's judges looks at it. seccomp_unotify(2) describes that mechanism.
 *
 * A judge only looks, and the kernel then makes the call. Hostile code could change a path in between, but an accident
 * does not. */
#include "warden.h"

#ifdef __linux__

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* The machine that builds the warden may have headers that lack these. */
enum { PIDFD_SEND_SIGNAL = 424, IO_URING_SETUP = 425, CLONE3 = 435, FCHMODAT2 = 452 };
enum { SETXATTRAT = 463, REMOVEXATTRAT = 466, FILE_SETATTR = 469, X32_CALL = 0x40000000 };
enum { ASK_THE_LISTENER = 0x7fc00000, CONTINUE_THE_CALL = 1, WAKE_ON_THE_SAME_CORE = 1, IOPRIO_OF_PROCESS = 1 };
enum { KEEP_CPU_SPEED = 1 << 2, NEW_LISTENER = 1 << 3, ONLY_A_KILL_INTERRUPTS = 1 << 5 };

struct answer {
    uint64_t id;
    int64_t result;
    int32_t error;
    uint32_t flags;
};

#define RECEIVE_CALL _IOWR('!', 0, struct call)
#define SEND_ANSWER _IOWR('!', 1, struct answer)
#define SET_LISTENER_FLAGS _IOW('!', 4, uint64_t)
#define SET_INODE_FLAGS _IOW('f', 2, long)
#define SET_INODE_ATTRIBUTES _IOW('X', 32, char[28])

/* A condition looks at the low 32 bits of one argument. */
struct condition {
    enum { ALWAYS, IS, IS_NOT, HAS_NONE_OF, HAS_ANY_OF } test;
    unsigned argument;
    uint32_t value;
};

struct rule {
    int call;
    struct condition when;
    int error;
    judge *judge;
    bool only_notes;     /* The rule is needed only if there is a journal. */
    bool guards_signals; /* The rule is needed only where Landlock does not cover signals. */
};

/* The first rule that fits decides. */
static const struct rule RULES[] = {
    /* The only sockets are pairs, and those may not be given another address. io_uring would pass the filter by. */
    {SYS_socket, {IS, 0, AF_INET}, .judge = judge_internet_socket},
    {SYS_socket, {IS, 0, AF_INET6}, .judge = judge_internet_socket},
    {SYS_socket, .error = EACCES},
    {SYS_socketpair, {IS_NOT, 0, AF_UNIX}, .error = EACCES},
    {SYS_connect, .error = EACCES},
    {SYS_bind, .error = EACCES},
    {SYS_sendto, {IS_NOT, 5, 0}, .error = EACCES},
    {SYS_sendmsg, .judge = judge_message},
    {SYS_sendmmsg, .judge = judge_messages},
    {IO_URING_SETUP, .error = ENOSYS},

    /* These objects belong to the whole machine, and outlive the process that makes them. */
    {SYS_shmget, .judge = judge_never},
    {SYS_shmat, .error = EACCES},
    {SYS_shmctl, .error = EACCES},
    {SYS_semget, .judge = judge_never},
    {SYS_semop, .error = EACCES},
    {SYS_semtimedop, .error = EACCES},
    {SYS_semctl, .error = EACCES},
    {SYS_msgget, .judge = judge_never},
    {SYS_msgsnd, .error = EACCES},
    {SYS_msgrcv, .error = EACCES},
    {SYS_msgctl, .error = EACCES},
    {SYS_mq_open, .judge = judge_never},
    {SYS_mq_unlink, .error = EACCES},
    {SYS_add_key, .error = EACCES},
    {SYS_request_key, .error = EACCES},
    {SYS_keyctl, .error = EACCES},

    /* The recorder and LeakSanitizer start their helpers untraced. The watcher's own filter must see those calls, and a
     * judge would take its place. */
    {CLONE3, .judge = judge_clone3},
    {SYS_clone, {HAS_NONE_OF, 0, CLONE_THREAD | CLONE_UNTRACED}, .judge = judge_fork},

    /* These calls write to a file or make a directory. */
    {SYS_openat, {HAS_ANY_OF, 2, O_WRONLY | O_RDWR | O_CREAT}, .judge = note_second_path, .only_notes = true},
    {SYS_mkdirat, .judge = note_second_path, .only_notes = true},

    /* These calls change a file's mode, owner, times or attributes. */
    {SYS_fchmod, .judge = judge_descriptor},
    {SYS_fchmodat, .judge = judge_path_at},
    {FCHMODAT2, .judge = judge_flags_fourth},
    {SYS_fchown, .judge = judge_descriptor},
    {SYS_fchownat, .judge = judge_flags_fifth},
    {SYS_utimensat, .judge = judge_flags_fourth},
    {SYS_setxattr, .judge = judge_path},
    {SYS_lsetxattr, .judge = judge_link},
    {SYS_fsetxattr, .judge = judge_descriptor},
    {SETXATTRAT, .judge = judge_flags_third},
    {SYS_removexattr, .judge = judge_path},
    {SYS_lremovexattr, .judge = judge_link},
    {SYS_fremovexattr, .judge = judge_descriptor},
    {REMOVEXATTRAT, .judge = judge_flags_third},
    {FILE_SETATTR, .judge = judge_flags_fifth},
    {SYS_ioctl, {IS, 1, SET_INODE_FLAGS}, .judge = judge_descriptor},
    {SYS_ioctl, {IS, 1, SET_INODE_ATTRIBUTES}, .judge = judge_descriptor},

#ifdef __x86_64__
    /* arm64 has none of these older calls. */
    {SYS_fork, .judge = judge_fork},
    {SYS_vfork, .judge = judge_fork},
    {SYS_open, {HAS_ANY_OF, 1, O_WRONLY | O_RDWR | O_CREAT}, .judge = note_first_path, .only_notes = true},
    {SYS_creat, .judge = note_first_path, .only_notes = true},
    {SYS_mkdir, .judge = note_first_path, .only_notes = true},
    {SYS_chmod, .judge = judge_path},
    {SYS_chown, .judge = judge_path},
    {SYS_lchown, .judge = judge_link},
    {SYS_utime, .judge = judge_path},
    {SYS_utimes, .judge = judge_path},
    {SYS_futimesat, .judge = judge_path_at},
#endif

    /* These calls change another process's limits or scheduling. An id of 0 means the caller. */
    {SYS_prlimit64, {IS_NOT, 0, 0}, .judge = judge_prlimit},
    {SYS_sched_setaffinity, {IS_NOT, 0, 0}, .judge = judge_first_id},
    {SYS_sched_setscheduler, {IS_NOT, 0, 0}, .judge = judge_first_id},
    {SYS_sched_setparam, {IS_NOT, 0, 0}, .judge = judge_first_id},
    {SYS_sched_setattr, {IS_NOT, 0, 0}, .judge = judge_first_id},
    {SYS_setpriority, {IS_NOT, 0, PRIO_PROCESS}, .error = EPERM},
    {SYS_setpriority, {IS_NOT, 1, 0}, .judge = judge_second_id},
    {SYS_ioprio_set, {IS_NOT, 0, IOPRIO_OF_PROCESS}, .error = EPERM},
    {SYS_ioprio_set, {IS_NOT, 1, 0}, .judge = judge_second_id},

    /* These calls send a signal, or name the process that a descriptor is to signal. */
    {SYS_kill, {IS, 0, (uint32_t)-1}, .error = EPERM},
    {SYS_kill, .judge = judge_kill, .guards_signals = true},
    {SYS_tkill, .judge = judge_first_id, .guards_signals = true},
    {SYS_tgkill, .judge = judge_first_id, .guards_signals = true},
    {SYS_rt_sigqueueinfo, .judge = judge_first_id, .guards_signals = true},
    {SYS_rt_tgsigqueueinfo, .judge = judge_first_id, .guards_signals = true},
    {PIDFD_SEND_SIGNAL, .judge = judge_pidfd, .guards_signals = true},
    {SYS_fcntl, {IS, 1, F_SETOWN}, .judge = judge_owner, .guards_signals = true},
    {SYS_fcntl, {IS, 1, F_SETOWN_EX}, .judge = judge_owner_record, .guards_signals = true},
    {SYS_ioctl, {IS, 1, FIOSETOWN}, .error = EPERM, .guards_signals = true},
    {SYS_ioctl, {IS, 1, SIOCSPGRP}, .error = EPERM, .guards_signals = true},
};

enum { RULE_COUNT = sizeof RULES / sizeof *RULES, MOST_INSTRUCTIONS = 5 * RULE_COUNT + 16 };

static struct sock_filter program[MOST_INSTRUCTIONS];
static unsigned short length;

static void load(size_t offset) { program[length++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset); }

static void decide(uint32_t action) { program[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action); }

static void skip(uint16_t comparison, uint32_t value, uint8_t if_true, uint8_t if_false) {
    program[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | comparison | BPF_K, value, if_true, if_false);
}

static void compile_rule(const struct rule *rule) {
    load(offsetof(struct seccomp_data, nr));
    skip(BPF_JEQ, (uint32_t)rule->call, 0, rule->when.test == ALWAYS ? 1 : 3);
    if (rule->when.test != ALWAYS) load(offsetof(struct seccomp_data, args) + rule->when.argument * sizeof(uint64_t));
    if (rule->when.test == IS) skip(BPF_JEQ, rule->when.value, 0, 1);
    if (rule->when.test == IS_NOT) skip(BPF_JEQ, rule->when.value, 1, 0);
    if (rule->when.test == HAS_NONE_OF) skip(BPF_JSET, rule->when.value, 1, 0);
    if (rule->when.test == HAS_ANY_OF) skip(BPF_JSET, rule->when.value, 0, 1);
    decide(rule->judge ? ASK_THE_LISTENER : SECCOMP_RET_ERRNO | (uint32_t)rule->error);
}

/* The calls of 32-bit programs have other numbers, which the rules would miss. */
static void compile_refusal_of_foreign_calls(void) {
    load(offsetof(struct seccomp_data, arch));
    skip(BPF_JEQ, OWN_ARCHITECTURE, 1, 0);
    decide(SECCOMP_RET_ERRNO | ENOSYS);
    load(offsetof(struct seccomp_data, nr));
    skip(BPF_JEQ, (uint32_t)-1, 2, 0); /* A tracer gives this number to a call that it wants skipped. */
    skip(BPF_JSET, X32_CALL, 0, 1);
    decide(SECCOMP_RET_ERRNO | ENOSYS);
}

/* Filters the calling process, and returns the listener on which its calls arrive. */
int install_filter(void) {
    bool must_guard_signals = !landlock_covers_signals();
    compile_refusal_of_foreign_calls();
    for (const struct rule *rule = RULES; rule < RULES + RULE_COUNT; rule++)
        if ((must_guard_signals || !rule->guards_signals) && (seal.journal[0] || !rule->only_notes)) compile_rule(rule);
    decide(SECCOMP_RET_ALLOW);
    struct sock_fprog filter = {length, program};
    unsigned flags = KEEP_CPU_SPEED | NEW_LISTENER | ONLY_A_KILL_INTERRUPTS;
    int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
    if (listener < 0 && errno == EBUSY) give_up("a sandbox around the harness already has the one seccomp listener");
    if (listener < 0) give_up("this kernel or container does not allow a seccomp filter with a listener");
    ioctl(listener, SET_LISTENER_FLAGS, WAKE_ON_THE_SAME_CORE); /* Before Linux 6.6, answers are only slower. */
    return listener;
}

static bool fits(const struct rule *rule, const struct call *call) {
    if (rule->call != call->number) return false;
    uint32_t argument = (uint32_t)call->arguments[rule->when.argument];
    if (rule->when.test == IS) return argument == rule->when.value;
    if (rule->when.test == IS_NOT) return argument != rule->when.value;
    if (rule->when.test == HAS_NONE_OF) return !(argument & rule->when.value);
    if (rule->when.test == HAS_ANY_OF) return argument & rule->when.value;
    return true;
}

static int verdict_on(const struct call *call) {
    for (const struct rule *rule = RULES; rule < RULES + RULE_COUNT; rule++)
        if (rule->judge && fits(rule, call)) return rule->judge(call);
    return EPERM;
}

void answer_call(int listener) {
    struct call call = {0};
    if (ioctl(listener, RECEIVE_CALL, &call) != 0) return; /* A signal has ended the caller's wait. */
    int verdict = verdict_on(&call);
    if (verdict == EACCES || verdict == EPERM || verdict == EAGAIN) note_refusal();
    struct answer answer = {.id = call.id};
    if (verdict == GO_AHEAD)
        answer.flags = CONTINUE_THE_CALL;
    else if (verdict != DONE_FOR_THE_CALLER)
        answer.error = -verdict;
    ioctl(listener, SEND_ANSWER, &answer);
}

#endif
