// Usage: Service.dll MIB THREADS BUSY
// A heap of small objects, threads that wait 30 calls deep, and some that allocate without rest.
// Answers each line of input with the longest time since the last that a ticking thread lost, in
// microseconds.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Service
{
    static readonly SemaphoreSlim Arrived = new(0);
    static object[] Heap;
    static volatile object Sink;
    static long LongestGap;

    [DllImport("libc")] static extern int usleep(uint microseconds);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Descend(int depth, bool busy)
    {
        var local = new byte[depth];
        if (depth > 0) Descend(depth - 1, busy);
        Arrived.Release();
        if (!busy) Thread.Sleep(Timeout.Infinite);
        for (long i = 0; ; i++) if (i % 64 == 0) Sink = local.Clone();
    }

    static void Tick()
    {
        for (long last = Stopwatch.GetTimestamp(); ; )
        {
            usleep(100);
            long now = Stopwatch.GetTimestamp();
            long gap = (long)Stopwatch.GetElapsedTime(last, now).TotalMicroseconds;
            if (gap > Volatile.Read(ref LongestGap)) Volatile.Write(ref LongestGap, gap);
            last = now;
        }
    }

    static void Main(string[] arguments)
    {
        int[] counts = arguments.Select(int.Parse).ToArray();
        Heap = Enumerable.Range(0, counts[0] * 8192).Select(_ => (object)new byte[96]).ToArray();
        GC.Collect();
        for (int i = 0; i < counts[1]; i++)
        {
            bool busy = i < counts[2];
            new Thread(() => Descend(30, busy)) { IsBackground = true }.Start();
            Arrived.Wait();
        }
        new Thread(Tick) { IsBackground = true }.Start();
        Thread.Sleep(500); // for the compiler's next tier
        Console.WriteLine("ready");
        while (Console.ReadLine() != null)
        {
            Thread.Sleep(2); // so that the ticking thread has run again
            Console.WriteLine(Interlocked.Exchange(ref LongestGap, 0));
        }
    }
}
