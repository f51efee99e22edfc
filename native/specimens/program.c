/* Specimen: `program LIBRARY FUNCTION` calls one function that takes no arguments. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void (*function)(void) = library ? (void (*)(void))dlsym(library, argv[2]) : NULL;
    if (!function) return fprintf(stderr, "%s\n", argc == 3 ? dlerror() : "usage: program LIBRARY FUNCTION"), 1;
    function();
    return 0;
}
