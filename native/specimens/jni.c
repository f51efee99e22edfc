/* Specimen: the native half of Specimen.java. */
#include <dlfcn.h>
#include <jni.h>

/* Calls a function of any library with one NULL argument, as a binding does that has not checked a result. */
JNIEXPORT void JNICALL Java_Specimen_call(JNIEnv *env, jclass owner, jstring library, jstring function) {
    (void)owner;
    void *handle = dlopen((*env)->GetStringUTFChars(env, library, NULL), RTLD_NOW);
    void *address = handle ? dlsym(handle, (*env)->GetStringUTFChars(env, function, NULL)) : NULL;
    if (address)
        ((void (*)(void *))address)(NULL);
    else
        (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/UnsatisfiedLinkError"), dlerror());
}
