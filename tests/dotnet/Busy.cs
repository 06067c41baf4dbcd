// Threads that allocate without rest, while each passes the only references to its three tokens
// from register to register and from frame to frame. Tokens are pinned arrays, so they never move.
//
// Prints "live TID START END" for each token, then "ready", and runs until its input ends.
// The arguments choose among the exercises; the default is all of them, one thread each.
#pragma warning disable CS8500 // pointers to references

using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

struct Two { public long[] A, B; }

struct Three { public long[] A, B, C; }

interface IRelay { long[] Pass(long[] token); }

sealed class Relay<T> : IRelay
{
    public long[] Pass(long[] token) { Busy.Litter(); return token; }
}

sealed class Mortal { ~Mortal() => Busy.Litter(); }

static unsafe class Busy
{
    const int TokenLength = 8;
    static readonly CountdownEvent Started = new(1);
    static volatile object Sink;
    static volatile int Turn;

    delegate Three Exercise(long[] a, long[] b, long[] c);

    [DllImport("libc")] static extern int gettid();
    [DllImport("libc")]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> order);

    public static void Litter() => Sink = new object[] { new byte[Turn++ & 255], Turn };

    [MethodImpl(NoInlining)] static long[] Same(long[] token) { Litter(); return token; }

    [MethodImpl(NoInlining)] static Two Swap(Two two) { Litter(); return new Two { A = two.B, B = two.A }; }

    [MethodImpl(NoInlining)]
    static Three Far(int p, int q, int r, int s, int t, long[] a, long[] b, long[] c)
    {
        Litter();
        return new Three { A = b, B = c, C = p + q + r + s + t < 0 ? null : a };
    }

    static Three Calls(long[] a, long[] b, long[] c)
    {
        Two two = Swap(new Two { A = Same(a), B = b });
        return Far(1, 2, 3, 4, 5, two.A, two.B, Same(c));
    }

    [MethodImpl(NoInlining)]
    static Three Descend(int depth, long[] a, long[] b, long[] c)
    {
        if (depth == 0) return Calls(a, b, c);
        Span<byte> scratch = stackalloc byte[16 + depth];
        scratch[depth] = 1;
        return Descend(depth - scratch[depth], c, a, b);
    }

    // While this runs, a reference into the token is all that there is.
    [MethodImpl(NoInlining)]
    static long[] ByInterior(Span<long> items)
    {
        Litter();
        items[1]++;
        fixed (long* first = items) { nint array = (nint)first - 16; return *(long[]*)&array; }
    }

    static Three Spans(long[] a, long[] b, long[] c) => Descend(Turn & 15, ByInterior(a), ByInterior(b), c);

    [MethodImpl(NoInlining)] static int Fail(long[] none) => Turn % 4 == 0 ? none.Length : throw new FormatException();

    [MethodImpl(NoInlining)]
    static Three Throws(long[] a, long[] b, long[] c)
    {
        try
        {
            try { Fail(null); }
            finally { (a, b) = (Same(b), a); }
        }
        catch (Exception) when (Same(c) != null)
        {
            try { Fail(null); }
            catch (Exception) { (b, c) = (Same(c), b); }
        }
        finally { a = Same(a); }
        return new Three { A = a, B = b, C = c };
    }

    [MethodImpl(NoInlining)] static T Shared<T>(T token) { Sink = new List<T>(4); return token; }

    static readonly IRelay[] Relays = { new Relay<int>(), new Relay<string>(), new Relay<Two>() };
    static Func<long[], long[]> Emitted = Emit();

    static Func<long[], long[]> Emit()
    {
        var method = new DynamicMethod("Emitted", typeof(long[]), new[] { typeof(long[]) }, typeof(Busy));
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Busy).GetMethod(nameof(Litter)));
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long[], long[]>>();
    }

    static Three Dispatch(long[] a, long[] b, long[] c)
    {
        if (Turn % 512 == 0) Emitted = Emit();
        return new Three { A = Relays[(uint)Turn % 3].Pass(b), B = Shared(c), C = Emitted(a) };
    }

    [MethodImpl(NoInlining)]
    public static long[] Last(long a, long b, long c, long d, long e, long f, long g, long[] token) => token;

    // A tail call that needs more stack than its caller had passes its arguments through a buffer.
    static Func<long[], long[]> EmitTailCall()
    {
        var method = new DynamicMethod("Tail", typeof(long[]), new[] { typeof(long[]) }, typeof(Busy));
        ILGenerator code = method.GetILGenerator();
        for (long i = 0; i < 7; i++) code.Emit(OpCodes.Ldc_I8, i);
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Tailcall);
        code.Emit(OpCodes.Call, typeof(Busy).GetMethod(nameof(Last)));
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long[], long[]>>();
    }

    static readonly Func<long[], long[]> Tail = EmitTailCall();

    static Three Tails(long[] a, long[] b, long[] c) => new() { A = Tail(b), B = Tail(c), C = Tail(a) };

    [UnmanagedCallersOnly] static int Order(int* a, int* b) { Litter(); return *a - *b; }

    static Three Native(long[] a, long[] b, long[] c)
    {
        int* items = stackalloc int[] { 3, 1, 2, Turn };
        qsort(items, 4, sizeof(int), &Order);
        return new Three { A = c, B = a, C = b };
    }

    static Three Library(long[] a, long[] b, long[] c)
    {
        Sink = Enumerable.Range(0, 40).Select(n => $"{n:x}").OrderBy(text => text).ToDictionary(text => text);
        Sink = Waits.Sum(3).Result;
        return Calls(a, b, c);
    }

    static readonly ConditionalWeakTable<object, object> Table = new();
    static int Births;

    // The queue of finalizers, the dependent handles and the list of assemblies keep changing.
    static Three Mortals(long[] a, long[] b, long[] c)
    {
        Table.Add(new Mortal(), new Mortal());
        Thread.Sleep(1);
        if (++Births % 64 == 0)
        {
            var context = new AssemblyLoadContext(null, isCollectible: true);
            context.LoadFromAssemblyPath(typeof(Busy).Assembly.Location).GetType("Busy").GetMethod(nameof(Litter)).Invoke(null, null);
            context.Unload();
            GC.Collect();
        }
        return Calls(a, b, c);
    }

    static long[] Token()
    {
        long[] token = GC.AllocateArray<long>(TokenLength, pinned: true);
        nint start = *(nint*)&token;
        Console.WriteLine($"live {gettid()} 0x{start:x} 0x{start + 16 + 8 * TokenLength:x}");
        return token;
    }

    // Its loop moves to code that replaces it on the stack.
    static void Run(Exercise exercise)
    {
        var held = new Three { A = Token(), B = Token(), C = Token() };
        Started.Signal();
        while (true) held = exercise(Take(ref held.A), Take(ref held.B), Take(ref held.C));
    }

    static long[] Take(ref long[] place) { long[] token = place; place = null; return token; }

    static void Main(string[] names)
    {
        foreach (Exercise exercise in new Exercise[] { Calls, Spans, Throws, Dispatch, Tails, Native, Library, Mortals })
        {
            if (names.Length > 0 && !names.Contains(exercise.Method.Name)) continue;
            Started.AddCount();
            new Thread(() => Run(exercise)) { IsBackground = true, Name = exercise.Method.Name }.Start();
        }
        Started.Signal();
        Started.Wait();
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
    }
}

static class Waits
{
    public static async Task<int> Sum(int left)
    {
        await Task.Yield();
        Busy.Litter();
        return left == 0 ? 0 : left + await Sum(left - 1);
    }
}
