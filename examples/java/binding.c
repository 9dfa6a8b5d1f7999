/* The native methods of Hello.java. */
#include <cuda.h>
#include <jni.h>
#include <stdbool.h>

/* Turns a failure into a pending Java exception. */
static bool ok(JNIEnv *env, CUresult result)
{
    const char *name = "unknown error";
    if (result != CUDA_SUCCESS) {
        cuGetErrorName(result, &name);
        (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), name);
    }
    return result == CUDA_SUCCESS;
}

JNIEXPORT jstring Java_Hello_open(JNIEnv *env, jclass owner, jlong fifo_bytes)
{
    CUdevice device;
    CUcontext context;
    char name[256];
    bool opened = ok(env, cuInit(0)) && ok(env, cuDeviceGet(&device, 0)) &&
                  ok(env, cuDeviceGetName(name, sizeof name, device)) &&
                  ok(env, cuCtxCreate(&context, NULL, 0, device)) &&
                  ok(env, cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, fifo_bytes));
    return opened ? (*env)->NewStringUTF(env, name) : NULL;
}

JNIEXPORT jlong Java_Hello_load(JNIEnv *env, jclass owner, jstring path, jstring name)
{
    const char *path_text = (*env)->GetStringUTFChars(env, path, NULL);
    const char *name_text = (*env)->GetStringUTFChars(env, name, NULL);
    CUmodule module;
    CUfunction kernel = NULL;
    if (ok(env, cuModuleLoad(&module, path_text)))
        ok(env, cuModuleGetFunction(&kernel, module, name_text));
    (*env)->ReleaseStringUTFChars(env, path, path_text);
    (*env)->ReleaseStringUTFChars(env, name, name_text);
    return (jlong)kernel;
}

JNIEXPORT void Java_Hello_launchAndWait(JNIEnv *env, jclass owner, jlong kernel, jint blocks,
                                        jint threads)
{
    if (ok(env,
           cuLaunchKernel((CUfunction)kernel, blocks, 1, 1, threads, 1, 1, 0, NULL, NULL, NULL)))
        ok(env, cuCtxSynchronize());
}
