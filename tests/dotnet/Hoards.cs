// One way of keeping too much for each argument, for heap_real.sh and the fuzzer.
#pragma warning disable CS0067, CS0649 // these fields are only looked at from outside
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Collections.Immutable;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;

class Item
{
    public byte[] Body { get; } = new byte[1000];
    public void OnChange(object sender, EventArgs e) => Body[0]++;
}

class Doomed : Item
{
    ~Doomed() => Thread.Sleep(Timeout.Infinite);
}

class Buffer() : SafeHandle(0, true)
{
    public unsafe Buffer Filled()
    {
        handle = (nint)NativeMemory.Alloc(4000);
        NativeMemory.Fill((void*)handle, 4000, 1);
        return this;
    }

    public override bool IsInvalid => handle == 0;

    protected override unsafe bool ReleaseHandle()
    {
        NativeMemory.Free((void*)handle);
        return true;
    }
}

struct Slot<T>
{
    public long Stamp;
    public (int Rank, T Thing) Pair;
}

class Shelf
{
    public Slot<Item>[,] Slots;
}

class Registry
{
    public readonly List<Item> Seen = new();
}

class Host
{
    public readonly (object[][] Scope, object[][] Other) Ways;

    public Host(Registry registry) => Ways = ([[registry]], [[registry]]);
}

class Sample
{
    public sbyte Small = -3;
    public ulong Large = ulong.MaxValue;
    public double Ratio = 0.1;
    public bool Open = true;
    public string Name = new string("caf\u00e9 \U0001F600".ToCharArray());
    public object Nothing;
    public (char Letter, short Number) Inner = ('x', -7);
}

static class Zeroes
{
    public static readonly ConcurrentQueue<long> Queue = new();
    public static readonly ConcurrentBag<long> Bag = new();
    public static readonly Channel<long> Channel = System.Threading.Channels.Channel.CreateUnbounded<long>(new() { SingleReader = true });
}

static class Box<T>
{
    public static List<T> All = new();
}

public static class Hoards
{
    const int Count = 20000;

    // A little of each is the fuzzer's specimen.
    static readonly string[] Ways = ["event", "concurrent", "queue", "sorted", "immutable", "linked", "generic", "thread", "handle", "native", "dependent", "struct", "async"];

    static event EventHandler Changed;
    static readonly ConcurrentDictionary<string, Item> Sessions = new();
    static readonly ConcurrentQueue<Item> Backlog = new();
    static readonly SortedDictionary<int, Item> Ranking = new();
    static readonly LinkedList<Item> Chain = new();
    static readonly List<TaskCompletionSource> Pending = new();
    static readonly List<Buffer> Buffers = new();
    static readonly List<object> Keys = new();
    static readonly ConditionalWeakTable<object, Item> Extras = new();
    static readonly List<long> Shrunk = new();
    static readonly List<WeakReference> Watched = new();
    static (int Version, Shelf Shelf) Store;
    static long[] Addresses = new long[Count];
    static readonly unsafe nint Copies = (nint)NativeMemory.Alloc(8 * Count);
    static readonly List<EventHandler> Callbacks = new();
    static readonly Channel<Item> Inbox = Channel.CreateUnbounded<Item>(new() { SingleReader = true });
    static ImmutableDictionary<int, Item> Catalogue;
    static Host Host;
    static object Plugin;
    static Sample One;
    [ThreadStatic] static int Calls;
    [ThreadStatic] static string Name;
    [ThreadStatic] static List<Item> Scratch;

    static IEnumerable<Item> Items() => Enumerable.Range(0, Count).Select(_ => new Item());

    static async Task Serve(Task reply)
    {
        var request = new Item();
        await reply;
        request.OnChange(null, null);
    }

    public static object Load()
    {
        Box<Item>.All.AddRange(Items());
        return new Sample();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static unsafe void Keep(string way, Item item, int i)
    {
        switch (way)
        {
        case "event": Changed += item.OnChange; break;
        case "concurrent": Sessions["user-" + i] = item; break;
        case "queue": Backlog.Enqueue(item); break;
        case "sorted": Ranking[i] = item; break;
        case "immutable": Catalogue = (Catalogue ?? ImmutableDictionary<int, Item>.Empty).Add(i, item); break;
        case "channel": Inbox.Writer.TryWrite(item); break;
        case "callback": Callbacks.Add(item.OnChange); break;
        case "linked": Chain.AddLast(item); break;
        case "generic": Box<Item>.All.Add(item); break;
        case "thread": Calls++; Name = way; (Scratch ??= new()).Add(item); break;
        case "handle": GCHandle.Alloc(item); break;
        case "weak": for (int k = 0; k < 50; k++) GCHandle.Alloc(way, GCHandleType.Weak); break;
        case "finalizer": new Doomed(); break;
        case "native": Buffers.Add(new Buffer().Filled()); break;
        case "dependent": Keys.Add(new object()); Extras.Add(Keys[i], item); break;
        case "struct": (Store.Shelf ??= new() { Slots = new Slot<Item>[Count / 2, 2] }).Slots[i / 2, i % 2].Pair.Thing = item; break;
        case "async": Pending.Add(new()); _ = Serve(Pending[i].Task); break;
        case "service": ((Registry)(Host ??= new(new())).Ways.Scope[0][0]).Seen.Add(item); break;
        case "zeroes":
            for (int k = 0; k < 50; k++)
            {
                Zeroes.Queue.Enqueue(0);
                Zeroes.Bag.Add(0);
                Zeroes.Channel.Writer.TryWrite(0);
            }
            // So that the rings wrap around.
            Zeroes.Queue.TryDequeue(out _);
            Zeroes.Bag.TryTake(out _);
            Zeroes.Channel.Reader.TryRead(out _);
            break;
        case "shrunk": Shrunk.AddRange(new long[200]); break;
        case "plugin" when i == 0:
            var context = new AssemblyLoadContext(way, isCollectible: true);
            var copy = context.LoadFromStream(File.OpenRead(typeof(Hoards).Assembly.Location));
            Plugin = copy.GetType("Hoards").GetMethod("Load").Invoke(null, null);
            context.Unload();
            break;
        case "garbage":
            // None of these keeps anything: weak handles, numbers, native memory, a dead key.
            Watched.Add(new WeakReference(item));
            Addresses[i] = Unsafe.As<Item, long>(ref item);
            ((long*)Copies)[i] = Addresses[i];
            Extras.Add(new Buffer().Filled(), item);
            break;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fill(string way, int count = Count)
    {
        int i = 0;
        foreach (var item in Items().Take(count))
            Keep(way, item, i++);
        Shrunk.Clear();
        One = new Sample();
    }

    static void Main(string[] args)
    {
        var local = args[0] == "frame" ? Items().ToHashSet() : null;

        if (args[0] == "garbage")
            GC.TryStartNoGCRegion(100 << 20);
        if (args[0] == "all")
            foreach (var way in Ways)
                Fill(way, 8);
        else
            Fill(args[0]);
        if (args[0] != "garbage")
            GC.Collect(2, GCCollectionMode.Aggressive, true, true);
        // Each line that it is given makes it keep as much again.
        for (Console.WriteLine("ready"); Console.ReadLine() != null; Console.WriteLine("ready"))
            Fill(args[0]);
        GC.KeepAlive(local);
    }
}
