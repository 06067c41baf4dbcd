
// The tree that the chart draws: the heap, its owners, and below each the types that it keeps.

function buildTree() {
	const root = {
		kind: 'heap', key: '', name: 'heap', bytes: summary.bytes, blocks: summary.blocks, tint: GREY, children: [], depth: 0,
	};
	const owners = new Map(audit.owners.map(owner => [owner.id, owner]));
	const tops = new Map();
	const byPath = new Map();
	const nodes = [root]; // each after its parent
	const adopt = (parent, path, fields) => {
		const { name, member, trail } = path;
		const node = {
			key: `${path.id}`, name, member, trail, tint: parent.tint, children: [], parent, depth: parent.depth + 1, ...fields,
		};

		parent.children.push(node);
		nodes.push(node);
		return node;
	};

	// What an owner keeps alone and what it shares are two paths, and one box.
	function addTop(path) {
		const owner = owners.get(path.owner);

		if (!tops.has(path.owner))
			tops.set(path.owner, adopt(root, path, { kind: 'owner', owner, bytes: 0, blocks: 0, tint: owner?.tint ?? GREY }));
		const top = tops.get(path.owner);
		top.bytes += path.retained_bytes;
		top.blocks += path.retained_blocks;
		if (owner)
			owner.node = top;
		return top;
	}

	for (const path of audit.paths) {
		const above = byPath.get(`${path.parent}`);
		const shared = above ? above.shared : path.shared;
		const { retained_bytes: bytes, retained_blocks: blocks, own_blocks: count } = path;
		const node = above ? adopt(above.node, path, { kind: 'type', bytes, blocks, count, shared }) : addTop(path);

		byPath.set(`${path.id}`, { node, shared });
	}
	// The page may have had no room for the smallest paths.
	const unlisted = root.bytes - sum(root.children, top => top.bytes);
	if (unlisted > 0)
		byPath.set('0', { node: addTop({
			id: 0, owner: 0, name: 'smaller owners', retained_bytes: unlisted,
			retained_blocks: root.blocks - sum(root.children, top => top.blocks),
		}) });
	for (const node of nodes) {
		node.children.sort((a, b) => b.bytes - a.bytes);
		node.children.forEach((child, place) => child.place = place);
	}

	// A key is the id of a path, or "ID.FIRST.LAST" for a run of its children.
	function find(key) {
		const [id, first, last] = key.split('.');
		const node = id ? byPath.get(id)?.node : root;
		const run = node?.children.slice(first, Number(last) + 1);

		return run?.length > 1 ? boxOf(run) : node;
	}

	return { root, nodes, find, zoomed: () => find(view.zoom) ?? root };
}

// One box for siblings that follow each other.
function boxOf(children) {
	const [{ parent, place }] = children;

	return children.length === 1 ? children[0] : {
		kind: 'rest', key: `${parent.key}.${place}.${children.at(-1).place}`, name: `${numberText(children.length)} smaller`,
		trail: parent.trail, parent, children, tint: parent.tint, depth: parent.depth + 1,
		bytes: sum(children, child => child.bytes), blocks: sum(children, child => child.blocks),
	};
}

// The children to draw. Those below `leastBytes` are too narrow to see, and go into boxes that can
// be zoomed into like any other. No such box has more than a quarter, so every zoom gets further.
function visibleChildren(node, leastBytes) {
	const runs = [];

	for (const child of node.children) {
		const run = runs.at(-1);

		if (run?.children[0].bytes < leastBytes && run.bytes + child.bytes <= Math.max(node.bytes / 4, 8 * leastBytes)) {
			run.children.push(child);
			run.bytes += child.bytes;
		} else {
			runs.push({ children: [child], bytes: child.bytes });
		}
	}
	return runs.map(run => boxOf(run.children));
}

function ancestry(node) {
	const line = [];
	for (; node; node = node.parent)
		line.push(node);
	return line.reverse();
}

const labelOf = node => node.member ? `${node.member}: ${node.name}` : node.name;
// The shortest name that tells something: a member such as [] does not.
const leadOf = node => /\w/.test(node.member ?? '') ? node.member : labelOf(node);
const tree = buildTree();
