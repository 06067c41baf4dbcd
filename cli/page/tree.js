
// The tree that the chart draws: the heap, its owners, and below each the types that it keeps.

function buildTree() {
	const root = { kind: 'heap', name: 'heap', bytes: summary.bytes, blocks: summary.blocks, tint: GREY, children: [] };
	const owners = new Map(audit.owners.map(owner => [owner.id, owner]));
	const tops = new Map();
	const nodes = new Map();
	const adopt = (parent, fields) => {
		const node = { tint: parent.tint, children: [], parent, ...fields };
		parent.children.push(node);
		return node;
	};

	// What an owner keeps alone and what it shares are two paths, and one box.
	function addTop(path) {
		const owner = owners.get(path.owner);

		if (!tops.has(path.owner))
			tops.set(path.owner, adopt(root, {
				kind: 'owner', name: path.name, owner, bytes: 0, blocks: 0, tint: owner?.tint ?? GREY,
			}));
		const top = tops.get(path.owner);
		top.bytes += path.bytes;
		top.blocks += path.blocks;
		if (owner)
			owner.node = top;
		return top;
	}

	for (const path of audit.paths) {
		const above = nodes.get(path.parent);
		const shared = above ? above.shared : path.shared;
		const { name, bytes, blocks, count } = path;
		const node = above ? adopt(above.node, { kind: 'type', name, bytes, blocks, count, shared }) : addTop(path);

		nodes.set(path.id, { node, shared });
	}
	// The page may have had no room for the smallest paths.
	const unlisted = root.bytes - sum(root.children, top => top.bytes);
	if (unlisted > 0)
		addTop({ owner: 0, name: 'smaller owners', bytes: unlisted, blocks: root.blocks - sum(root.children, top => top.blocks) });
	for (const node of [root, ...tops.values()])
		node.children.sort((a, b) => b.bytes - a.bytes);
	return root;
}

// The children to draw, where one of `leastBytes` is the narrowest that can be seen. The others
// become one box, which can be zoomed into like any other.
function visibleChildren(node, leastBytes, isZoomed) {
	const FEWEST_SHOWN = 10;
	const cut = node.children.findIndex(child => child.bytes < leastBytes);
	const shown = cut < 0 ? node.children.length : Math.max(cut, isZoomed ? FEWEST_SHOWN : 0);
	const small = node.children.slice(shown);

	if (small.length < 2)
		return node.children;
	return [...node.children.slice(0, shown), {
		kind: 'rest', name: `${numberText(small.length)} smaller`, parent: node, children: small,
		bytes: sum(small, child => child.bytes), blocks: sum(small, child => child.blocks),
		tint: node.tint,
	}];
}

function ancestry(node) {
	const line = [];
	for (; node; node = node.parent)
		line.unshift(node);
	return line;
}
