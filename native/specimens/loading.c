/* Specimen: libraries that cannot be loaded. The Makefile picks one with a macro. */
int absent_function(void);

#if defined(IS_ABSENT)
int absent_function(void) { return 0; }
#elif defined(NEEDS_ABSENT)
int use_absent(void) { return absent_function(); }
#elif defined(BIG_TLS)
__attribute__((tls_model("initial-exec"))) __thread char storage[1 << 20];
char *use_storage(void) { return storage; }
#endif
