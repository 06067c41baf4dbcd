
// Retained size as an icicle chart: a box is as wide as what it keeps.

const chart = (() => {
	const ROW = 42;
	const MOST_ROWS = 9;
	const NARROWEST = 5;
	const SHORTEST_LABEL = 5;
	const PADDING = 10;
	const area = byId('chart');
	const tooltip = byId('tooltip');
	const { root } = tree;
	let cells = []; // row by row, from left to right

	const matchText = node => countText(search.countIn(node), 'match', 'matches');

	function detail(node) {
		if (node.kind === 'type')
			return countText(node.count, 'block');
		return node.owner?.place ?? countText(node.blocks, 'block');
	}

	function showTooltip(node, x, y) {
		const owner = ancestry(node).find(above => above.kind === 'owner');
		const sharedWith = owner?.owner?.shared_with;

		fill(tooltip, node.kind === 'type' && make('p', make('strong', code(node.trail))),
			make('p', code(node.name)),
			node.owner && make('p.faint', node.owner.place),
			node.kind === 'type' && make('p.faint', countText(node.count, 'block')),
			make('p', node.blocks > node.count && 'With all that is below: ',
				make('strong', sizeText(node.bytes)), ` in ${countText(node.blocks, 'block')}`,
				node !== root && `, ${percentText(node.bytes, root.bytes)} of the heap`),
			node.owner?.shared_bytes && make('p.faint', `${sizeText(node.owner.shared_bytes)} of that is shared`),
			node.shared && make('p.faint', 'Kept together with others', sharedWith && `, such as ${sharedWith}`),
			search.countIn(node) > Number(Boolean(node.isMatch)) && make('p', `${matchText(node)} in here`),
			node.kind === 'type' && node.name.endsWith('?') && make('p.faint', 'The name is a guess.'),
			/ \[[pm.]+]$/.test(node.name) && make('p.faint',
				'Its first words: p points into the heap, m into a program or library, and . is anything else.'));
		const { clientWidth, clientHeight } = document.documentElement;
		const below = y + 16 + tooltip.offsetHeight < clientHeight;
		tooltip.style.left = `${Math.max(4, Math.min(x + 12, clientWidth - tooltip.offsetWidth - 8))}px`;
		tooltip.style.top = `${Math.max(4, below ? y + 16 : y - tooltip.offsetHeight - 32)}px`;
	}

	function hideTooltip() {
		tooltip.hidden = true;
	}

	function layOut(width) {
		const zoomed = tree.zoomed();
		const scale = width / zoomed.bytes;
		const placed = [{ node: zoomed, row: 0, left: 0, width }];

		for (const above of placed) {
			const isZoomed = above.row === 0;
			let left = above.left;

			if (above.row + 1 === MOST_ROWS || (!isZoomed && above.node.kind === 'rest'))
				continue;
			for (const node of visibleChildren(above.node, NARROWEST / scale)) {
				if (isZoomed || node.bytes * scale >= 1)
					placed.push({ node, above, row: above.row + 1, left, width: node.bytes * scale });
				left += node.bytes * scale;
			}
		}
		return placed;
	}

	function letterWidth() {
		const pen = make('canvas').getContext('2d');
		const { fontSize, fontFamily } = getComputedStyle(area);

		pen.font = `${fontSize} ${fontFamily}`;
		return pen.measureText('0').width;
	}

	// The member leads. A type that has no room beside it moves to the second line. A number is
	// whole or absent, since a part of one would mislead.
	function label({ node, room, row }) {
		const neighbours = cells.filter(other => other.row === row && other.room >= SHORTEST_LABEL).map(other => other.node);
		const hasType = node.member && (leadOf(node) === node.member || labelOf(node).length <= room);
		const lead = shortened(hasType ? node.member : leadOf(node), room, neighbours.map(leadOf));
		const type = left => shortened(node.name, left, neighbours.map(other => other.name));
		const beside = hasType && room - lead.length - 2 >= Math.min(node.name.length, 24);
		const size = sizeText(node.bytes);
		const left = room - size.length - 3;
		let more = search.countIn(node) > 0 && !node.isMatch ? matchText(node) : detail(node);

		if (hasType && !beside && left >= SHORTEST_LABEL)
			more = type(left);
		return [
			make('code', make('strong', lead), beside && `: ${type(room - lead.length - 2)}`),
			size.length <= room && make('span', size, more.length <= left && ` \u00b7 ${more}`),
		];
	}

	function lighting(node) {
		if (node.isMatch)
			return '.match';
		if (search.countIn(node) > 0)
			return '.holds-match';
		return search.active() && !node.fits ? '.unmatched' : '';
	}

	function drawCell(cell, width) {
		const { node } = cell;
		const element = make(`div.cell${lighting(node)}`, cell.room >= SHORTEST_LABEL && label(cell));

		keyed(`box-${node.key}`, tinted(element, node.tint));
		element.classList.toggle('shared', Boolean(node.shared));
		element.classList.toggle('deeper', cell.row + 1 === MOST_ROWS && node.children.length > 0);
		element.style.setProperty('--shade', node === root ? 4 : Math.min(node.depth - 1, 4));
		Object.assign(element.style, {
			top: `${cell.row * ROW}px`,
			left: `${100 * cell.left / width}%`,
			width: `max(1px, ${100 * cell.width / width}% - 2px)`,
		});
		element.setAttribute('role', 'treeitem');
		element.setAttribute('aria-level', cell.row + 1);
		element.setAttribute('aria-label', `${labelOf(node)}, ${sizeText(node.bytes)}, ${detail(node)}`);
		element.tabIndex = cell.row === 0 ? 0 : -1;
		element.onclick = () => activate(cell);
		element.onkeydown = onKeys(keysOf(cell));
		element.onmousemove = event => showTooltip(node, event.clientX, event.clientY);
		element.onmouseleave = element.onblur = hideTooltip;
		return cell.element = element;
	}

	function draw() {
		const width = area.clientWidth || 1000;
		const letter = letterWidth();

		cells = layOut(width);
		for (const cell of cells)
			cell.room = Math.floor((cell.width - PADDING) / letter);
		hideTooltip();
		fill(area, cells.map(cell => drawCell(cell, width)));
		area.style.height = `${(cells.at(-1).row + 1) * ROW}px`;
	}

	// Leaves the page where it is if the whole chart can be seen.
	function scrollTo() {
		const { top, bottom } = area.getBoundingClientRect();

		if (top < byId('toolbar').getBoundingClientRect().bottom || bottom > innerHeight)
			byId('explorer').scrollIntoView();
	}

	function focus() {
		cells[0].element.focus({ preventScroll: true });
	}

	function reveal(node) {
		go({ zoom: node.key });
		focus();
		scrollTo();
	}

	function zoomOut() {
		hideTooltip();
		go({ zoom: tree.zoomed().parent?.key ?? '' });
	}

	function activate(cell) {
		if (cell.row === 0)
			zoomOut();
		else
			reveal(cell.node);
	}

	function moveTo(cell) {
		if (!cell)
			return;
		cell.element.focus();
		const box = cell.element.getBoundingClientRect();
		showTooltip(cell.node, box.left, box.bottom - 12);
	}

	function keysOf(cell) {
		const beside = step => {
			const other = cells[cells.indexOf(cell) + step];
			return other?.row === cell.row && other;
		};

		return {
			ArrowLeft: () => moveTo(beside(-1)),
			ArrowRight: () => moveTo(beside(1)),
			ArrowUp: () => moveTo(cell.above),
			ArrowDown: () => moveTo(cells.find(other => other.above === cell)),
			Enter: () => activate(cell),
			' ': () => activate(cell),
			Backspace: zoomOut,
			Home: () => reveal(root),
		};
	}

	return { draw, focus, reveal, scrollTo, zoomOut };
})();
