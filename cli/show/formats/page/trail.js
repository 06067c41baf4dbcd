
// Where the zoom is: the steps that lead there, and the zoomed box by its whole name.

const trail = (() => {
	const FIRST = 2;
	const LAST = 3;
	const LONGEST = 32;
	let unfoldedAt = null;

	function crumb(node, names) {
		const element = button('.link', () => chart.reveal(node), shortened(leadOf(node), LONGEST, names));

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
		const names = line.slice(-FIRST - LAST).map(leadOf);
		const crumbs = line.map(node => crumb(node, names));
		const folded = line.length - FIRST - LAST;

		crumbs.at(-1).setAttribute('aria-current', 'location');
		if (folded > 1 && unfoldedAt !== view.zoom)
			crumbs.splice(FIRST, folded, button('.link', unfold, `\u2026 ${folded} more`));
		fill(byId('crumbs'), crumbs);
		fill(byId('caption'), zoomed.kind === 'owner' && [make('strong', code(zoomed.name)), ' ', zoomed.owner?.place],
			zoomed.kind === 'type' && [make('strong', code(zoomed.trail)),
				` holds ${numberText(zoomed.count)}\u00a0\u00d7\u00a0`, code(zoomed.name)]);
	}

	return { draw };
})();
