
// The search: a text matches if it has every word, in any letter case.

const search = (() => {
	const field = byId('search');
	let words = [];
	let found = []; // the largest first

	const active = () => words.length > 0;
	const has = text => word => text.toLowerCase().includes(word);
	const matches = text => words.every(has(text));
	// Of the node itself and all below it.
	const countIn = node => node.kind === 'rest' ? sum(node.children, countIn) : node.matchCount;

	// A trail repeats those above it, so a node below a match counts only for words of its own.
	function judge() {
		for (const node of tree.nodes) {
			const own = `${labelOf(node)} ${node.owner?.place ?? ''}`;

			node.fits = active() && node !== tree.root && matches(`${node.trail ?? ''} ${own}`);
			node.isMatch = node.fits && (!node.parent.fits || words.some(has(own)));
			node.belowMatch = node.parent?.isMatch || node.parent?.belowMatch;
			node.matchCount = Number(node.isMatch);
		}
		for (const node of tree.nodes.slice(1).reverse())
			node.parent.matchCount += node.matchCount;
		found = tree.nodes.filter(node => node.isMatch).sort((a, b) => b.bytes - a.bytes);
	}

	function tally() {
		const place = found.indexOf(tree.zoomed());
		const count = countText(found.length, 'match', 'matches');

		if (found.length === 0)
			return 'No match in the chart';
		return place >= 0 && found.length > 1 ? `${place + 1} of ${count}`
			: `${count}, ${sizeText(sum(found.filter(node => !node.belowMatch), node => node.bytes))}`;
	}

	function draw() {
		words = view.search.toLowerCase().split(/\s+/).filter(Boolean);
		judge();
		if (field.value !== view.search)
			field.value = view.search;
		fill(byId('matches'), active() && tally());
	}

	function marked(text) {
		return active() ? picking(text, new RegExp(`(${words.map(literally).join('|')})`, 'i'), word => make('mark', word)) : text;
	}

	function step(forward) {
		const place = found.indexOf(tree.zoomed());

		if (found.length > 0)
			go({ zoom: found.at(forward ? (place + 1) % found.length : Math.max(place, 0) - 1).key });
		chart.scrollTo();
	}

	function begin() {
		chart.scrollTo();
		field.focus({ preventScroll: true });
		field.select();
	}

	// Typing on is one step in the history.
	let typed = null;
	field.oninput = () => {
		go({ search: field.value }, typed === location.hash && field.value !== '');
		typed = field.value ? location.hash : null;
	};
	field.onkeydown = onKeys({ Enter: event => step(!event.shiftKey), ArrowDown: () => chart.focus() });

	return {
		active, matches, countIn, draw, marked, found: () => found,
		keys: { '/': begin, n: () => step(true), N: () => step(false) },
	};
})();
