/**
 * Reaches the driver the way JCuda does: through a JNI library that is linked to libcuda.
 *
 * <pre>
 * nvcc -arch=native -cubin -o kernel.cubin kernel.cu
 * nvcc -shared -Xcompiler -fPIC -cudart none -o libbinding.so binding.c -lcuda \
 *     -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux"
 * javac Hello.java
 * cuscribe run java -Djava.library.path=. Hello kernel.cubin
 * </pre>
 */
public final class Hello {
    /** Creates a context on the first GPU, and returns the GPU's name. */
    private static native String open(long printfFifoBytes);

    private static native long load(String cubinPath, String kernelName);

    private static native void launchAndWait(long kernel, int blocks, int threads);

    public static void main(String[] arguments) {
        System.loadLibrary("binding");
        System.err.println("running on " + open(4096));
        launchAndWait(load(arguments[0], "hello"), 100, 64);
    }
}
