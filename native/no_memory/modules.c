/* Knows the role of each file that is loaded in the process. */
#include "no_memory.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum { MOST_MODULES = 2048 };

/* Entries are only ever added, so no reader needs a lock. */
static struct module modules[MOST_MODULES];
static atomic_bool is_filled_in[MOST_MODULES];
static atomic_size_t module_count;
static PER_THREAD struct module latest;

static uintptr_t python_code, node_code, java_code;
static char program[PATH_MAX], java_home[PATH_MAX];

static bool starts_with(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }

static bool holds(const struct module *module, uintptr_t code) { return module->start <= code && code < module->end; }

static enum role role_by_path(const char *path, enum role otherwise) {
    static const struct {
        const char *prefix;
        enum role role;
    } known[] = {
        {"libc.so", C_LIBRARY},    {"libc-2", C_LIBRARY},      {"libpthread", C_LIBRARY}, {"libdl", C_LIBRARY},
        {"libgcc_s", C_LIBRARY},   {"libstdc++", CXX_LIBRARY}, {"libc++", CXX_LIBRARY},   {"ld-", LOADER},
        {"libjvm.so", RUNTIME},    {"libffi", BRIDGE},         {"_cffi_backend", BRIDGE}, {"_ctypes.", BRIDGE},
        {"libcrash_", HARNESS},    {"libasan", HARNESS},       {"libtsan", HARNESS},      {"libubsan", HARNESS},
        {"libclang_rt.", HARNESS}, {"vgpreload_", HARNESS},
    };
    const char *slash = strrchr(path, '/');
    for (size_t index = 0; index < sizeof known / sizeof *known; index++)
        if (starts_with(slash ? slash + 1 : path, known[index].prefix)) return known[index].role;
    if (strstr(path, "/lib-dynload/") || (*java_home && starts_with(path, java_home))) return RUNTIME_MODULE;
    return otherwise;
}

static struct module describe(const struct dl_phdr_info *image, enum role otherwise) {
    struct module module = {UINTPTR_MAX, 0, role_by_path(image->dlpi_name, otherwise)};
    for (const ElfW(Phdr) *segment = image->dlpi_phdr; segment < image->dlpi_phdr + image->dlpi_phnum; segment++) {
        uintptr_t start = image->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && start < module.start) module.start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > module.end) module.end = start + segment->p_memsz;
    }
    if (holds(&module, python_code) || holds(&module, node_code)) module.role = RUNTIME;
    return module;
}

static void remember(struct module module) {
    size_t index = module_count++;
    if (index >= MOST_MODULES) return;
    modules[index] = module;
    is_filled_in[index] = true;
}

/* The program itself is the image without a name. */
static int remember_as_runtimes(struct dl_phdr_info *image, size_t size, void *unused) {
    (void)size, (void)unused;
    remember(describe(image, *image->dlpi_name ? DEPENDENCY : RUNTIME));
    return 0;
}

/* Fills in `wanted` if this image holds the address that the caller has put in its `start`. */
static int describe_if_it_holds(struct dl_phdr_info *image, size_t size, void *wanted) {
    (void)size;
    struct module module = describe(image, UNDER_TEST);
    if (!holds(&module, ((struct module *)wanted)->start)) return 0;
    *(struct module *)wanted = module;
    return 1;
}

struct module module_at(uintptr_t code) {
    if (holds(&latest, code)) return latest;
    for (size_t index = 0; index < module_count && index < MOST_MODULES; index++)
        if (is_filled_in[index] && holds(&modules[index], code)) return latest = modules[index];
    struct module found = {.start = code, .role = RUNTIME};
    if (dl_iterate_phdr(describe_if_it_holds, &found)) remember(found);
    return found;
}

/* A shell or a compiler that a step starts is not under test. */
static bool is_systems_program(void) {
    static const char *const places[] = {"/bin/", "/sbin/",    "/usr/bin/",    "/usr/sbin/",
                                         "/lib/", "/usr/lib/", "/usr/libexec/"};
    for (size_t index = 0; index < sizeof places / sizeof *places; index++)
        if (starts_with(program, places[index])) return true;
    return false;
}

/* The JDK's launchers are in HOME/bin, and its libraries in HOME/lib. */
static void find_java_home(void) {
    strcpy(java_home, program);
    char *slash = strrchr(java_home, '/');
    if (slash) *slash = '\0';
    slash = strrchr(java_home, '/');
    if (slash) slash[1] = '\0';
}

void modules_prepare(void) {
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) *program = '\0';
    python_code = (uintptr_t)dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    node_code = (uintptr_t)dlsym(RTLD_DEFAULT, "node_module_register");
    java_code = (uintptr_t)dlsym(RTLD_DEFAULT, "JLI_Launch");
    if (java_code) find_java_home();
    if (runtime_name() || is_systems_program()) dl_iterate_phdr(remember_as_runtimes, NULL);
}

/* Returns the harness's name for the runtime that this process is, or NULL for any other program. */
const char *runtime_name(void) { return python_code ? "python" : node_code ? "node" : java_code ? "java" : NULL; }

const char *program_path(void) { return program; }
