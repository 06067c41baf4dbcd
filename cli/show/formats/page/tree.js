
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
		top.bytes += path.retained_bytes;
		top.blocks += path.retained_blocks;
		if (owner)
			owner.node = top;
		return top;
	}

	for (const path of audit.paths) {
		const above = nodes.get(path.parent);
		const shared = above ? above.shared : path.shared;
		const { name, retained_bytes: bytes, retained_blocks: blocks, own_blocks: count } = path;
		const node = above ? adopt(above.node, { kind: 'type', name, bytes, blocks, count, shared }) : addTop(path);

		nodes.set(path.id, { node, shared });
	}
	// The page may have had no room for the smallest paths.
	const unlisted = root.bytes - sum(root.children, top => top.bytes);
	if (unlisted > 0)
		addTop({
			owner: 0, name: 'smaller owners', retained_bytes: unlisted,
			retained_blocks: root.blocks - sum(root.children, top => top.blocks),
		});
	for (const node of [root, ...tops.values()])
		node.children.sort((a, b) => b.bytes - a.bytes);
	return root;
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
	return runs.map(run => run.children.length === 1 ? run.children[0] : {
		...run, kind: 'rest', name: `${numberText(run.children.length)} smaller`, parent: node,
		blocks: sum(run.children, child => child.blocks), tint: node.tint,
	});
}

function ancestry(node) {
	const line = [];
	for (; node; node = node.parent)
		line.unshift(node);
	return line;
}
