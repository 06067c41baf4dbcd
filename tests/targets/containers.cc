// One member for each container of the standard library. Each holds a type of its own, whose block
// can be named only through that container.
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include <sys/prctl.h>

#define ITEM(name)             \
	struct name {          \
		long words[5]; \
	};                     \
	using name##Ptr = std::unique_ptr<name>

ITEM(InVector);
ITEM(InDeque);
ITEM(InList);
ITEM(InChain);
ITEM(InMap);
ITEM(InMultimap);
ITEM(InSet);
ITEM(InTable);
ITEM(InMultiset);
ITEM(InOptional);
ITEM(InVariant);
ITEM(Inactive);
ITEM(InTuple);
ITEM(InArray);
ITEM(InAtomic);
ITEM(InShared);
ITEM(InMadeShared);
ITEM(InSmallClosure);
ITEM(InLargeClosure);
ITEM(InDerived);
ITEM(InSecondBase);
ITEM(InTree);
ITEM(InCycle);
ITEM(InThread);
ITEM(InBoxed);

namespace left
{
ITEM(Twin);
}
namespace right
{
ITEM(Twin);
}

struct Made {
	InMadeSharedPtr item = std::make_unique<InMadeShared>();
};

struct Base {
	virtual ~Base() = default;
};

struct Second {
	virtual ~Second() = default;
};

struct Derived : Base {
	InDerivedPtr item = std::make_unique<InDerived>();
};

struct Both : Base, Second {
	InSecondBasePtr item = std::make_unique<InSecondBase>();
};

struct Tree {
	std::map<int, Tree> children;
	InTreePtr item = std::make_unique<InTree>();
};

struct Hook {
	Hook *next;
};

struct Hooked {
	Hook hook;
	long words[20];
};

struct Boxed {
	InBoxed *item;
	long words[30] = {};
};

struct Holder {
	std::list<InListPtr> list;
	std::list<InListPtr> no_list;
	std::vector<InVectorPtr> vector;
	std::deque<InDequePtr> deque;
	std::forward_list<InChainPtr> chain;
	std::map<char, InMapPtr> map;
	std::multimap<std::string, InMultimapPtr> multimap;
	std::set<InSetPtr> set;
	std::unordered_map<std::string, InTablePtr> table;
	std::unordered_multiset<InMultisetPtr> multiset;
	std::optional<InOptionalPtr> optional;
	std::optional<Inactive *> disengaged;
	std::variant<Inactive *, int, InVariantPtr> variant;
	std::tuple<int, InTuplePtr> tuple;
	std::array<InArrayPtr, 3> array;
	std::atomic<InAtomic *> atomic;
	std::shared_ptr<InShared> shared;
	std::shared_ptr<Made> made;
	std::function<long()> small;
	std::function<long()> large;
	std::unique_ptr<Base> base;
	std::unique_ptr<Second> second;
	std::string text;
	Tree tree;
	left::TwinPtr left;
	right::TwinPtr right;
	void *untyped;
	Hook *hooks;
	char *counted_text;
	Boxed *boxed;
	void *unknown;
};

struct Cycle {
	InCyclePtr item = std::make_unique<InCycle>();
	std::vector<char> input = std::vector<char>(100000, 1);
	std::function<void()> on_error;
};

Holder *holder;
thread_local InThreadPtr of_thread;

template <typename T> static std::unique_ptr<T> make()
{
	return std::make_unique<T>();
}

static __attribute__((noinline)) void fill(Holder &all)
{
	// First, while no freed block can make their sizes differ.
	all.boxed = new Boxed{ new InBoxed() };
	all.unknown = new Boxed{ new InBoxed() };
	for (int i = 0; i < 1500; i++)
		all.deque.push_back(make<InDeque>());
	for (int i = 0; i < 1490; i++)
		all.deque.pop_front();
	for (char i = 0; i < 10; i++) {
		all.list.push_back(make<InList>());
		all.vector.push_back(make<InVector>());
		all.chain.push_front(make<InChain>());
		all.map[i] = make<InMap>();
		all.multimap.emplace("short", make<InMultimap>());
		all.set.insert(make<InSet>());
		all.table[std::string(40, (char)('a' + i))] = make<InTable>();
		all.multiset.insert(make<InMultiset>());
	}
	for (int i = 0; i < 3; i++)
		all.hooks = &(new Hooked{ { all.hooks }, {} })->hook;
	all.counted_text = static_cast<char *>(std::memset(std::malloc(99), 't', 99)) + 1;
	all.counted_text[-1] = 1;

	all.optional = make<InOptional>();
	all.variant = make<InVariant>();
	std::get<1>(all.tuple) = make<InTuple>();
	all.array[2] = make<InArray>();
	all.atomic = new InAtomic();
	all.shared = make<InShared>();
	all.made = std::make_shared<Made>();
	all.small = [plain = new InSmallClosure()] { return plain->words[0]; };
	all.large = [owned = std::shared_ptr<InLargeClosure>(make<InLargeClosure>()),
		     more = std::array<long, 4>()] { return owned->words[0] + more[0]; };
	all.base = make<Derived>();
	all.second = make<Both>();
	all.text.assign(100, 't');
	all.tree.children[1].children[2];
	all.left = make<left::Twin>();
	all.right = make<right::Twin>();
	all.untyped = new Inactive();
	all.disengaged = static_cast<Inactive *>(all.untyped);
	__asm__ volatile("" : : "r"(&all) : "memory");
	all.disengaged.reset();
	of_thread = make<InThread>();
}

static __attribute__((noinline)) void lose_cycles()
{
	for (int i = 0; i < 10; i++) {
		auto cycle = std::make_shared<Cycle>();

		cycle->on_error = [self = cycle] { self->item.reset(); };
	}
}

static __attribute__((noinline)) void scrub()
{
	char dead[1 << 14];

	explicit_bzero(dead, sizeof dead);
}

int main()
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	lose_cycles();
	holder = new Holder();
	fill(*holder);
	scrub();
	std::puts("ready");
	std::fflush(stdout);
	std::getchar();
}
