// Runs methods whose GC tables are known by construction, then waits for the end of its input.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static unsafe class Tables
{
    [DllImport("libc")] static extern int prctl(int option, nint value);

    [MethodImpl(NoInlining)] static void Use<T>(T value) { }

    // One reference, which has to survive one call.
    [MethodImpl(NoInlining | AggressiveOptimization)]
    static object Keep(object kept) { Use(1); return kept; }

    [MethodImpl(NoInlining | AggressiveOptimization)]
    static void Pin(int[] numbers) { fixed (int* first = &numbers[0]) Use((nint)first); }

    // A loop without a call has to be interruptible.
    [MethodImpl(NoInlining | AggressiveOptimization)]
    static int Count(Exception chain)
    {
        int length = 0;
        for (; chain != null; chain = chain.InnerException) length++;
        return length;
    }

    static void NeverCalled() { }

    static void Main()
    {
        prctl(0x59616d61, -1); // PR_SET_PTRACER, to anyone
        Keep("");
        Pin(new int[1]);
        Count(null);
        Use("shared");
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
    }
}
