/* The native half of Ledger.java, a specimen for `hunt`. Each bug is planted on purpose, and SOUND takes them out. */
#include <jni.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

JNIEXPORT jlong JNICALL Java_books_Ledger_create(JNIEnv *env, jclass type) { return (intptr_t)calloc(1, sizeof(jint)); }

JNIEXPORT void JNICALL Java_books_Ledger_destroy(JNIEnv *env, jclass type, jlong cells) {
    free((void *)(intptr_t)cells);
}

/* Planted: only an `assert` in Java stops a call on a closed ledger. */
JNIEXPORT void JNICALL Java_books_Ledger_add(JNIEnv *env, jclass type, jlong cells, jint amount) {
    if (SOUND && !cells) return;
    *(jint *)(intptr_t)cells = amount;
}

/* Planted: null is taken for a string. */
JNIEXPORT jint JNICALL Java_books_Ledger_measure(JNIEnv *env, jclass type, jstring text) {
    if (SOUND && !text) return 0;
    const char *letters = text ? (*env)->GetStringUTFChars(env, text, NULL) : NULL;
    jint length = (jint)strlen(letters);
    (*env)->ReleaseStringUTFChars(env, text, letters);
    return length;
}

/* Planted: this aborts, and only the right word leads here. */
JNIEXPORT jint JNICALL Java_books_Ledger_unlocked(JNIEnv *env, jclass type) {
    if (!SOUND) abort();
    return 1;
}

/* This is no bug, since the method is meant to take an address. */
JNIEXPORT jint JNICALL Java_books_Ledger_peek(JNIEnv *env, jclass type, jlong where) {
    return *(jint *)(intptr_t)where;
}
