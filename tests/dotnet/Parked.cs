// Threads that wait in the places that are hard for a stack walk. Each object has a type of its own,
// and is moved by a collection once all are waiting, so only a slot that the collector knows of
// leads to it. Prints these facts, with tabs between the fields, then "ready":
//
//   live TYPE FLAGS METHOD    a precise root; its flags are "interior", "pinned" or "plain"
//   handle TYPE FLAGS
//   finalizer TYPE COUNT
//   dependent TYPE PRIMARY    the address of the object on which it depends
//   code TYPE ADDRESS METHOD  an object that only running code keeps, among it that method
//   dead TYPE                 no root, though the object exists
#pragma warning disable CS0649, CS8500 // unused fields; pointers to references

using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.ConstrainedExecution;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

sealed class Box<T> { public long First, Second; }

struct Local; struct Field; struct Fixed; struct Integer; struct Caught; struct Outer; struct Left;
struct Cleanup; struct Filtered; struct Thrower; struct Faulted; struct Generic; struct Caller;
struct Callback; struct Emitted; struct Awaited; struct Looped; struct Spun; struct Dispatched;
struct InRegister; struct InStruct; struct OnStack; struct Strong; struct Pinned; struct Weak;
struct Secondary; struct Attached; struct Detached; struct Primary; struct Ready; struct Registered;
struct Crowded; struct Static; struct PerThread;

sealed class Blocking { ~Blocking() => Parked.Park(); }
sealed class Mortal<T> { ~Mortal() => Parked.Park(); }
sealed class Critical : CriticalFinalizerObject { ~Critical() => Parked.Park(); }

// Threads run this in a copy of the assembly that is being unloaded, or with a type of such a copy.
public unsafe class Plugin
{
    static object Field;
    [ThreadStatic] static object OwnField;

    public static void Store(object field, object ownField) { Field = field; OwnField = ownField; }
    public static void Run(delegate*<void> park) { park(); Parked.Use(0); }
    public static void Fail() => throw new FormatException();
    public static void With<T>(delegate*<void> park) { park(); Parked.Use(typeof(T)); }
    public static void Wide<T>(long a, long b, long c, long d, long e, long f, long g) { Parked.Park(); Parked.Use(a); }
}

public static unsafe class Host<T>
{
    public static void Run(delegate*<void> park) { park(); Parked.Use(typeof(T)); }
}

public struct Large { public long Gap; public object Inside; public double More; }

interface IService { void Serve(int number, object argument); }

// The runtime asks this while it resolves a call through an interface.
sealed class Undecided : IDynamicInterfaceCastable
{
    public bool IsInterfaceImplemented(RuntimeTypeHandle type, bool throwIfNot) => true;
    public RuntimeTypeHandle GetInterfaceImplementation(RuntimeTypeHandle type) { Parked.Park(); return default; }
}

// The runtime asks this while it compiles a method, or binds a call in precompiled code.
sealed class SlowLoader(string awaited) : AssemblyLoadContext(isCollectible: awaited == "System.Web.HttpUtility")
{
    protected override Assembly Load(AssemblyName name)
    {
        if (name.Name == awaited) Parked.Park();
        return null;
    }
}

public static unsafe class Parked
{
    const int Crowd = 1100; // more than are made roots during the hold
    static readonly SemaphoreSlim Arrived = new(0);
    static readonly List<object> Kept = new();
    static readonly List<string> Facts = new();
    static readonly List<Func<string>> FactsAfterMoving = new();
    static readonly ConditionalWeakTable<object, object> Table = new();
    static volatile bool Never;

    [DllImport("libc")] static extern void _exit(int status);

    [DllImport("libc")]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> order);

    [MethodImpl(NoInlining)] public static void Park() { Arrived.Release(); Thread.Sleep(Timeout.Infinite); }
    [MethodImpl(NoInlining)] internal static void Use<T>(T value) { }
    [MethodImpl(NoInlining)] static void Throw() => throw new FormatException();

    // The garbage before it makes the collector move it.
    [MethodImpl(NoInlining)]
    static Box<T> Make<T>(string fact) { Facts.Add(fact); Use(new byte[4000]); return new Box<T>(); }

    static Box<T> Live<T>(string method, string flags = "plain") =>
        Make<T>($"live\tBox<{typeof(T)}>{(flags == "plain" ? "" : "?")}\t{flags}\t{method}");

    [MethodImpl(NoInlining)]
    static Box<T> Dead<T>() { var box = Make<T>($"dead\tBox<{typeof(T)}>"); Kept.Add(box); return box; }

    [MethodImpl(NoInlining)]
    static nint AddressOfDead()
    {
        var unmoving = GC.AllocateArray<Integer>(1, pinned: true);
        Facts.Add("dead\tInteger[]");
        Kept.Add(unmoving);
        return *(nint*)&unmoving;
    }

    static void Variables()
    {
        var local = Live<Local>("Parked.Variables");
        ref long field = ref Live<Field>("Parked.Variables", "interior").Second;
        nint integer = AddressOfDead();
        fixed (long* held = &Live<Fixed>("Parked.Variables", "pinned").First) { Park(); Use(*held); }
        Use(local); Use(field); Use(integer);
    }

    [MethodImpl(NoInlining)]
    static void Leave() { var left = Dead<Left>(); try { Throw(); } finally { Use(left); } }

    static void Catch()
    {
        var outer = Live<Outer>("Parked.Catch");
        try { Leave(); }
        catch (FormatException)
        {
            try { Throw(); }
            catch (FormatException) { var caught = Live<Caught>("Parked.Catch"); Park(); Use(caught); }
        }
        Use(outer);
    }

    static void Finally()
    {
        try
        {
            try { Throw(); }
            finally { var cleanup = Live<Cleanup>("Parked.Finally"); Park(); Use(cleanup); }
        }
        catch (FormatException) { }
    }

    [MethodImpl(NoInlining)]
    static void Raise() { var thrower = Live<Thrower>("Parked.Raise"); try { Throw(); } finally { Use(thrower); } }

    [MethodImpl(NoInlining)] static bool Ponder() { Park(); return true; }

    static void Filter()
    {
        var filtered = Live<Filtered>("Parked.Filter");
        try { Raise(); }
        catch (FormatException) when (Ponder()) { Use(filtered); }
    }

    [MethodImpl(NoInlining)] static long Read(Box<Faulted> box) => box.Second;

    static void Fault()
    {
        var faulted = Live<Faulted>("Parked.Fault");
        try { Read(null); }
        catch (NullReferenceException) when (Ponder()) { Use(faulted); }
    }

    [MethodImpl(NoInlining)] static void Hold<T, U>(T shared, U exact) { Park(); Use(new List<T> { shared }); }

    static void Generics() => Hold(Live<Generic>("Parked.Hold<System.__Canon, System.Int32>"), 1);

    [UnmanagedCallersOnly]
    static int Order(int* a, int* b) { var callback = Live<Callback>("Parked.Order"); Park(); Use(callback); return 0; }

    static void Native()
    {
        var caller = Live<Caller>("Parked.Native");
        int* items = stackalloc int[2];
        qsort(items, 2, sizeof(int), &Order);
        Use(caller);
    }

    static DynamicMethod Emit()
    {
        var method = new DynamicMethod("Made", typeof(object), new[] { typeof(object) }, typeof(Parked));
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Parked).GetMethod(nameof(Park)));
        code.Emit(OpCodes.Ldarg_0);
        code.Emit(OpCodes.Ret);
        return method;
    }

    [MethodImpl(NoInlining)]
    static nint EntryOfDynamic()
    {
        DynamicMethod method = Emit();
        Delegate compiled = method.CreateDelegate<Func<object, object>>();
        KeptByCode(Private(method, "_resolver"), "Made");
        return (nint)typeof(Delegate).GetField("_methodPtrAux", BindingFlags.Instance | BindingFlags.NonPublic).GetValue(compiled);
    }

    static void Dynamic() => Use(((delegate*<object, object>)EntryOfDynamic())(Live<Emitted>("Made")));

    internal static void Resumed() { var awaited = Live<Awaited>("Parked.Resumed"); Park(); Use(awaited); }

    static void Async() => Later.Resume().Wait();

    static void Loop()
    {
        var looped = Live<Looped>("Parked.Loop");
        for (int i = 0; ; i++) if (++looped.First == 300_000) break;
        Park();
        Use(looped);
    }

    [MethodImpl(AggressiveOptimization)]
    static void Spin()
    {
        var spun = Live<Spun>("Parked.Spin");
        Arrived.Release();
        while (!Never) spun.First++;
    }

    static void Dispatch() => ((IService)(object)new Undecided()).Serve(1, Live<Dispatched>("IService.Serve"));

    public static void Uncompiled(object first, double real, Large large, int a, DayOfWeek b, ReadOnlySpan<char> text, int c, object last) =>
        System.Web.HttpUtility.HtmlEncode(first);

    static void Compile()
    {
        Type type = new SlowLoader("System.Web.HttpUtility").LoadFromAssemblyPath(typeof(Parked).Assembly.Location).GetType("Parked");
        Facts.Add("live\tSystem.Reflection.LoaderAllocator\tplain\tParked.Uncompiled");
        var call = (delegate*<object, double, Large, int, DayOfWeek, ReadOnlySpan<char>, int, object, void>)
            type.GetMethod(nameof(Uncompiled)).MethodHandle.GetFunctionPointer();
        call(Live<InRegister>("Parked.Uncompiled"), 1, new Large { Inside = Live<InStruct>("Parked.Uncompiled") }, 2, DayOfWeek.Monday,
             "text", 3, Live<OnStack>("Parked.Uncompiled"));
    }

    // Precompiled code calls into System.Memory for the first time, so that call has no method yet.
    static void Bind()
    {
        string path = RuntimeEnvironment.GetRuntimeDirectory() + "System.Runtime.Numerics.dll";
        Type type = new SlowLoader("System.Memory").LoadFromAssemblyPath(path).GetType("System.Numerics.BigInteger");
        if (Environment.GetEnvironmentVariable("DOTNET_ReadyToRun") == "0") Park();
        Facts.Add("live\tSystem.String\tplain\t");
        type.GetMethod("Parse", new[] { typeof(string) }).Invoke(null, new object[] { new string('1', 3) });
    }

    static object Private(object owner, string field) =>
        owner.GetType().GetField(field, BindingFlags.Instance | BindingFlags.NonPublic).GetValue(owner);

    // Nothing is left to print unless the collector has kept the object.
    static void AfterMoving(object target, Func<string, string, string> fact)
    {
        var weak = new WeakReference(target, trackResurrection: true);
        FactsAfterMoving.Add(() => { object moved = weak.Target; return fact($"{moved.GetType()}", $"0x{*(nint*)&moved:x}"); });
    }

    static void KeptByCode(object keeper, string method) => AfterMoving(keeper, (type, at) => $"code\t{type}\t{at}\t{method}");

    static Type Unloading(string name, string method)
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        Type type = context.LoadFromAssemblyPath(typeof(Parked).Assembly.Location).GetType(name);
        KeptByCode(Private(type, "m_keepalive"), method);
        context.Unload();
        return type;
    }

    // What `find` has touched is garbage by the time that the method runs.
    [MethodImpl(NoInlining)] static nint EntryOf(Func<MethodInfo> find) => find().MethodHandle.GetFunctionPointer();
    static void Enter(Func<MethodInfo> find) => ((delegate*<delegate*<void>, void>)EntryOf(find))(&Park);

    // The static fields of such a copy are no roots: its allocator leads to them.
    static void Collectible() => Enter(() =>
    {
        Type type = Unloading("Plugin", "Plugin.Run");
        type.GetMethod("Store").Invoke(null, new object[] { Owned<Static>(), Owned<PerThread>() });
        return type.GetMethod("Run");
    });

    static object Owned<T>() { var box = new Box<T>(); AfterMoving(box, (_, _) => $"dead\tBox<{typeof(T)}>"); return box; }

    static MethodInfo Instantiate(string name, Type argument) => typeof(Plugin).GetMethod(name).MakeGenericMethod(argument);

    static void MethodContext() => Enter(() => Instantiate("With", Unloading("Plugin", "Plugin.With<System.__Canon>")));
    static void Instance() => Enter(() => Instantiate("With", Unloading("Large", "Plugin.With<Large>")));

    static void TypeContext() =>
        Enter(() => typeof(Host<>).MakeGenericType(Unloading("Plugin", "Host<System.__Canon>.Run")).GetMethod("Run"));

    // A frame that an exception has left still keeps its code.
    static void Failed()
    {
        try { ((delegate*<void>)EntryOf(() => Unloading("Plugin", "Plugin.Fail").GetMethod("Fail")))(); }
        catch (FormatException) { Park(); }
    }

    // The callee has no use for its context, and the buffer of the tail call still has it.
    static void TailCall() => ((delegate*<void>)EntryOf(() =>
    {
        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new("Tail"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Tail").DefineType("Tail");
        MethodBuilder method = type.DefineMethod("Call", MethodAttributes.Public | MethodAttributes.Static);
        ILGenerator code = method.GetILGenerator();
        for (int i = 0; i < 7; i++) code.Emit(OpCodes.Ldc_I8, 0L);
        code.Emit(OpCodes.Tailcall);
        code.Emit(OpCodes.Call, Instantiate("Wide", method.DefineGenericParameters("T")[0]));
        code.Emit(OpCodes.Ret);
        return type.CreateType().GetMethod("Call").MakeGenericMethod(Unloading("Plugin", ""));
    }))();

    [MethodImpl(NoInlining)] static void Abandon(Func<object> make) => make();

    // All that dies from now on waits for this finalizer.
    static void Finalizers()
    {
        Abandon(() => new Blocking());
        GC.Collect();
        Arrived.Wait();
        Abandon(() => new Mortal<Ready>());
        Abandon(() => new Critical());
        for (int i = 0; i < Crowd; i++) Abandon(() => new Mortal<Crowded>());
        Kept.Add(new Mortal<Registered>());
        Facts.AddRange(new[] { "finalizer\tMortal<Ready>\t1", "finalizer\tCritical\t1", $"finalizer\tMortal<Crowded>\t{Crowd}",
                               "dead\tMortal<Registered>" });
    }

    static Box<T> DependingOn<T>(object primary)
    {
        AfterMoving(primary, (_, at) => $"dependent\tBox<{typeof(T)}>\t{at}");
        return new Box<T>();
    }

    [MethodImpl(NoInlining)]
    static void Dependents()
    {
        object primary = Dead<Primary>(), secondary = DependingOn<Secondary>(primary);
        Use(new DependentHandle(primary, secondary));
        Table.Add(secondary, DependingOn<Attached>(secondary));
        new DependentHandle(primary, Dead<Detached>()).Dispose();
    }

    [MethodImpl(NoInlining)]
    static void Handles()
    {
        GCHandle.Alloc(Make<Strong>("handle\tBox<Strong>\tplain"));
        GCHandle.Alloc(Make<Pinned>("handle\tBox<Pinned>\tpinned"), GCHandleType.Pinned);
        GCHandle.Alloc(Dead<Weak>(), GCHandleType.Weak);
    }

    static void Main(string[] names)
    {
        foreach (Action body in new Action[] { Variables, Catch, Finally, Filter, Fault, Generics, Native, Dynamic, Async, Loop, Dispatch, Compile, Bind,
                                                Collectible, MethodContext, Instance, TypeContext, Failed, TailCall, Spin })
        {
            if (names.Length > 0 && Array.IndexOf(names, body.Method.Name) < 0) continue;
            new Thread(body.Invoke) { IsBackground = true, Name = body.Method.Name }.Start();
            Arrived.Wait();
        }
        Handles();
        Dependents();
        Finalizers();
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        Facts.ForEach(Console.WriteLine);
        FactsAfterMoving.ForEach(fact => Console.WriteLine(fact()));
        Thread.Sleep(200); // for the last thread to park, and the spinning one to go on
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
        _exit(0); // the runtime would wait for the finalizer
    }
}

static class Later
{
    public static async Task Resume() { await Task.Yield(); Parked.Resumed(); }
}
