/* late_loader LIBRARY: loads a library as Python loads an extension, and calls its `run`. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    int (*run)(void) = library ? (int (*)(void))dlsym(library, "run") : NULL;
    return run ? run() : (fprintf(stderr, "%s\n", dlerror()), 2);
}
