// Heaps with known answers, for heap_real.sh.
//   Graph seeded SEED   a random graph; prints what the answers must be
//   Graph busy          keeps 30,000 accounts, and replaces them without rest
#pragma warning disable CS0067, CS0649 // these fields are only looked at from outside
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

class Node
{
    public long Number;
    public Node Left;
    public (int Weight, Node Node) Right;
    public Node[] More;

    public IEnumerable<Node> Next => (More ?? []).Append(Left).Append(Right.Node).OfType<Node>();
    public long Size => 56 + (More == null ? 0 : 24 + 8 * More.Length);
}

// Each is the only one of its class, so that the class retains what it does.
class Gate<T> : Node;

class Account
{
    public byte[] Notes = new byte[200];
    public Account[] Friends = new Account[2];
}

static class Graph
{
    const int Nodes = 100000, Accounts = 30000;

    static Node Root;
    static Account[] Ledger;

    static HashSet<Node> Reach(Node without)
    {
        var seen = new HashSet<Node> { Root };
        for (var left = new Stack<Node>(seen); left.TryPop(out var node);)
            foreach (var next in node.Next)
                if (next != without && seen.Add(next))
                    left.Push(next);
        return seen;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Build(int seed)
    {
        var random = new Random(seed);
        var nodes = Enumerable.Range(0, Nodes).Select(_ => new Node()).ToArray();
        Node[] gates = [new Gate<int>(), new Gate<byte>(), new Gate<char>(), new Gate<long>()];
        string[] names = ["int", "byte", "char", "long"];

        for (int i = 0; i < gates.Length; i++)
            nodes[1 + 3 * i + random.Next(3)] = gates[i];
        Root = nodes[0];
        for (int i = 0; i < Nodes; i++)
        {
            // A tree with some branches missing, and a few ways across.
            Node Child(int k) => k < Nodes && (i < 16 || random.Next(12) > 0) ? nodes[k] : null;
            nodes[i].Left = Child(2 * i + 1);
            nodes[i].Right.Node = Child(2 * i + 2);
            if (random.Next(20) == 0)
                nodes[i].More = random.GetItems<Node>(nodes.AsSpan(Math.Min(i, Nodes / 8)), 1 + random.Next(3));
        }
        var live = Reach(null);
        Console.WriteLine($"live Node {live.Count - gates.Length}");
        for (int i = 0; i < gates.Length; i++)
            Console.WriteLine($"retained Gate<{names[i]}> {live.Except(Reach(gates[i])).Sum(node => node.Size)}");
    }

    static void Churn(int seed)
    {
        var random = new Random(seed);
        for (long turn = 0;; turn++)
        {
            var litter = new List<string>();
            for (int i = 0; i < 20; i++)
                litter.Add(new string('x', random.Next(100)));
            if (turn % 2000 == 0)
                GC.KeepAlive(new byte[random.Next(90000, 2000000)]);
            if (seed == 0)
                Ledger[random.Next(Accounts)] = new Account();
        }
    }

    static void Main(string[] args)
    {
        if (args[0] == "busy")
        {
            Ledger = Enumerable.Range(0, Accounts).Select(_ => new Account()).ToArray();
            for (int i = 0; i < 2; i++)
                new Thread(seed => Churn((int)seed)) { IsBackground = true }.Start(i);
        }
        else
        {
            GC.KeepAlive(Console.In); // so that little is allocated after the count
            Build(int.Parse(args[1]));
            Console.WriteLine($"total - {GC.GetTotalMemory(true)}");
        }
        Console.WriteLine("ready");
        Console.ReadLine();
    }
}
