"""A random graph from a seed, and for each variable the number of nodes that it alone keeps."""
import random
import sys

NODES = 600
VARIABLES = 6


class Slotted:
    __slots__ = ("a", "b", "c")


class Plain:
    pass


def hold(node, kind, targets):
    if kind == 0:
        for name, target in zip("abc", targets):
            setattr(node, name, target)
    else:
        node.a = (list, tuple, set, dict.fromkeys, lambda all: dict(enumerate(all)))[kind - 1](targets)


def reach(edges, start, stops):
    met, todo = {start}, [start]
    while todo:
        fresh = set(edges[todo.pop()]) - met - stops
        met |= fresh
        todo += fresh
    return met


def build(seed):
    chance = random.Random(seed)
    edges = [[] for _ in range(NODES)]
    for node in range(VARIABLES, NODES):
        edges[chance.choice([i for i in range(node) if len(edges[i]) < 2])].append(node)
    for node in chance.sample(range(NODES), NODES // 12):
        edges[node].append(chance.randrange(NODES))
    nodes = [chance.choice((Slotted, Plain))() for _ in edges]
    for node, targets in zip(nodes, edges):
        hold(node, chance.randrange(6), [nodes[target] for target in targets])
    # What a variable names is its own, whichever objects refer to it.
    heads = set(range(VARIABLES))
    reached = [reach(edges, head, heads) for head in range(VARIABLES)]
    for head, own in enumerate(reached):
        name = f"G{seed}_{head}"
        globals()[name] = nodes[head]
        print("keeps", f"__main__.{name}", len(own.difference(*reached[:head], *reached[head + 1:])))
    # A chain of known size.
    chain = None
    for _ in range(100 + seed):
        link = Slotted()
        link.a, chain = chain, link
    globals()[f"CHAIN{seed}"] = chain
    print("chain", f"__main__.CHAIN{seed}", 100 + seed, (100 + seed) * (-sys.getsizeof(chain) // 16 * -16))


for argument in sys.argv[1:]:
    build(int(argument))
print("ready", flush=True)
sys.stdin.read()
