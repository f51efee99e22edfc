/* The native half of Lease.java, a specimen for `stress: gc`. */
#include <jni.h>
#include <stdint.h>
#include <unistd.h>

#include "lease.h"

#define UNUSED __attribute__((unused))

JNIEXPORT jlong JNICALL Java_lease_Lease_allocate(UNUSED JNIEnv *env, UNUSED jclass kind) {
    return (intptr_t)new_block();
}

JNIEXPORT void JNICALL Java_lease_Lease_release(UNUSED JNIEnv *env, UNUSED jclass kind, jlong handle) {
    release_block((int *)(intptr_t)handle);
}

/* This stands for a long computation, which uses the block throughout. */
JNIEXPORT jint JNICALL Java_lease_Lease_readSlowly(UNUSED JNIEnv *env, UNUSED jclass kind, jlong handle) {
    int value = 0;
    for (int round = 0; round < 100; round++) {
        usleep(10000);
        value = *(int *)(intptr_t)handle;
    }
    return value;
}
