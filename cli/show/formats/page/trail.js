
// Where the zoom is: the steps that lead there, and the zoomed box by its whole name.

const trail = (() => {
	const FIRST = 2;
	const LAST = 3;
	const LONGEST = 32;
	let unfoldedAt = null;

	function crumb(node, names) {
		const element = button('.link', () => chart.reveal(node), shortened(node.member || node.name, LONGEST, names));

		element.title = labelOf(node);
		return element;
	}

	function unfold() {
		unfoldedAt = view.zoom;
		draw();
		byId('crumbs').children[FIRST].focus();
	}

	function draw() {
		const zoomed = tree.zoomed();
		const line = ancestry(zoomed);
		const names = line.slice(-FIRST - LAST).map(node => node.member || node.name);
		const crumbs = line.map(node => crumb(node, names));
		const folded = line.length - FIRST - LAST;

		crumbs.at(-1).setAttribute('aria-current', 'location');
		if (folded > 1 && unfoldedAt !== view.zoom)
			crumbs.splice(FIRST, folded, button('.link', unfold, `\u2026 ${folded} more`));
		fill(byId('crumbs'), crumbs);
		fill(byId('caption'), zoomed.kind === 'owner' && [make('strong', make('code', zoomed.name)), ' ', zoomed.owner?.place],
			zoomed.kind === 'type' && [make('strong', make('code', zoomed.trail)),
				` holds ${numberText(zoomed.count)}\u00a0\u00d7\u00a0`, make('code', zoomed.name)]);
	}

	return { draw };
})();
