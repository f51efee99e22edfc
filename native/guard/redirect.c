/* Changes where glibc's own table of dynamic symbols says that a function is.
 *
 * Preloading replaces a function only for the usual lookup. dlsym() on glibc's handle, RTLD_NEXT, dlvsym() and
 * RTLD_DEEPBIND all pass this library by, and glibc's `free` crashes on a guarded block. But each of those routes
 * ends at the same table.
 *
 * This code runs while the loader is still relocating, when a call into another library may not work yet. So it does
 * without strcmp(), mprotect() and getpagesize(). */
#include "guard.h"

#include <errno.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#ifdef __GLIBC__

enum { SMALLEST_PAGE = 4 << 10, LARGEST_PAGE = 64 << 10 };

struct symbols {
    uintptr_t base;
    ElfW(Sym) *entries;
    size_t count;
    const char *names;
};

static bool is_same_text(const char *one, const char *other) {
    while (*one && *one == *other) one++, other++;
    return *one == *other;
}

static long protect(uintptr_t start, size_t size, long protection) {
#if defined(__x86_64__)
    long result = SYS_mprotect;
    __asm__ volatile("syscall" : "+a"(result) : "D"(start), "S"(size), "d"(protection) : "rcx", "r11", "memory");
#else
    register long result __asm__("x0") = (long)start;
    register long second __asm__("x1") = (long)size, third __asm__("x2") = protection;
    register long number __asm__("x8") = SYS_mprotect;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(second), "r"(third), "r"(number) : "memory");
#endif
    return result;
}

static uintptr_t dynamic_entry(const struct link_map *image, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = image->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_ptr;
    return 0;
}

/* The loader has added the image's base to these addresses, unless the dynamic section is read-only. */
static void *dynamic_address(const struct link_map *image, ElfW(Sxword) tag) {
    uintptr_t address = dynamic_entry(image, tag);
    return (void *)(address && address < image->l_addr ? image->l_addr + address : address);
}

/* The symbols end with the last chain of the GNU hash table, and the low bit marks the end of a chain. */
static size_t count_symbols(const uint32_t *hash_table) {
    uint32_t bucket_count = hash_table[0], first_hashed = hash_table[1], filter_words = hash_table[2];
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)(hash_table + 4) + filter_words);
    const uint32_t *chains = buckets + bucket_count;
    uint32_t last = first_hashed;
    for (uint32_t index = 0; index < bucket_count; index++)
        if (buckets[index] > last) last = buckets[index];
    while (!(chains[last - first_hashed] & 1)) last++;
    return last + 1;
}

static bool find_libc(struct symbols *symbols) {
    for (const struct link_map *image = _r_debug.r_map; image; image = image->l_next) {
        const char *names = dynamic_address(image, DT_STRTAB);
        const uint32_t *hash_table = dynamic_address(image, DT_GNU_HASH);
        if (!names || !hash_table || !is_same_text(names + dynamic_entry(image, DT_SONAME), "libc.so.6")) continue;
        *symbols = (struct symbols){image->l_addr, dynamic_address(image, DT_SYMTAB), count_symbols(hash_table), names};
        return true;
    }
    return false;
}

/* The table shares its segment with glibc's code on some systems, and that code must stay executable. */
static long usual_protection(const struct symbols *symbols) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)symbols->base;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)(symbols->base + header->e_phoff);
    uintptr_t offset = (uintptr_t)symbols->entries - symbols->base;
    long protection = PROT_READ;
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || offset - segment->p_vaddr >= segment->p_memsz) continue;
        if (segment->p_flags & PF_X) protection |= PROT_EXEC;
        if (segment->p_flags & PF_W) protection |= PROT_WRITE;
    }
    return protection;
}

/* The kernel refuses an address that is not the start of a page, so this tries each size of page. */
static bool protect_table(const struct symbols *symbols, long protection) {
    for (uintptr_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 2) {
        uintptr_t start = (uintptr_t)symbols->entries & ~(page - 1);
        long result = protect(start, (uintptr_t)(symbols->entries + symbols->count) - start, protection);
        if (result != -EINVAL) return result == 0;
    }
    return false;
}

/* Every alias and version of a function has the same value, so this replaces them all. */
static bool replace_value(const struct symbols *symbols, uintptr_t former, uintptr_t value) {
    long protection = usual_protection(symbols);
    if (!protect_table(symbols, protection | PROT_WRITE)) return false;
    for (ElfW(Sym) *entry = symbols->entries; entry < symbols->entries + symbols->count; entry++)
        if (entry->st_value == former && ELF64_ST_TYPE(entry->st_info) == STT_FUNC) entry->st_value = value;
    protect_table(symbols, protection);
    return true;
}

/* Returns the function's former address, or NULL on failure. A NULL replacement leaves the function as it is. */
void *redirect_in_libc(const char *name, void *replacement) {
    struct symbols symbols;
    if (!find_libc(&symbols)) return NULL;
    for (const ElfW(Sym) *entry = symbols.entries; entry < symbols.entries + symbols.count; entry++) {
        if (!is_same_text(symbols.names + entry->st_name, name)) continue;
        uintptr_t former = entry->st_value;
        if (replacement && !replace_value(&symbols, former, (uintptr_t)replacement - symbols.base)) return NULL;
        return (void *)(symbols.base + former);
    }
    return NULL;
}

#endif
