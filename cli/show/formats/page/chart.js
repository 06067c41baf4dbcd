
// Retained size as an icicle chart: a box is as wide as what it keeps.

const chart = (() => {
	const ROW = 42;
	const MOST_ROWS = 9;
	const NARROWEST = 5;
	const NARROWEST_LABEL = 34;
	const NARROWEST_SIZE = 70; // a number that is cut off would mislead
	const NARROWEST_DETAIL = 190;
	const area = byId('chart');
	const tooltip = byId('tooltip');
	const root = buildTree();
	let zoomed = root;
	let cells = []; // row by row, from left to right

	function detail(node) {
		if (node.kind === 'type')
			return countText(node.count, 'block');
		return node.owner?.place ?? countText(node.blocks, 'block');
	}

	function showTooltip(node, x, y) {
		const owner = ancestry(node).find(above => above.kind === 'owner');
		const sharedWith = owner?.owner?.shared_with;

		fill(tooltip, make('code', node.name),
			node.owner && make('p.faint', node.owner.place),
			node.kind === 'type' && make('p.faint', `${countText(node.count, 'block')} under ${owner.name}`),
			make('p', node.blocks > node.count && 'With all that is below: ',
				make('strong', sizeText(node.bytes)), ` in ${countText(node.blocks, 'block')}`,
				node !== root && `, ${percentText(node.bytes, root.bytes)} of the heap`),
			node.owner?.shared_bytes && make('p.faint', `${sizeText(node.owner.shared_bytes)} of that is shared`),
			node.shared && make('p.faint', 'Kept together with others', sharedWith && `, such as ${sharedWith}`),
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

	function hasMatch(node) {
		return search.matches(`${node.name} ${node.owner?.place ?? ''}`) ||
			(node.kind === 'rest' && node.children.some(hasMatch));
	}

	function drawCell(cell, width) {
		const { node } = cell;
		const deeper = cell.row + 1 === MOST_ROWS && node.children.length > 0 ? ' \u00b7 more below' : '';
		const element = tinted(make('div.cell', cell.width >= NARROWEST_LABEL && [
			make('code.clipped', node.name),
			cell.width >= NARROWEST_SIZE && make('span.clipped', sizeText(node.bytes),
				cell.width >= NARROWEST_DETAIL && ` \u00b7 ${detail(node)}${deeper}`),
		]), node.tint);

		element.classList.toggle('shared', Boolean(node.shared));
		element.classList.toggle('unmatched', !hasMatch(node));
		element.style.setProperty('--shade', node === root ? 4 : Math.min(ancestry(node).filter(above => above.kind === 'type').length, 4));
		Object.assign(element.style, {
			top: `${cell.row * ROW}px`,
			left: `${100 * cell.left / width}%`,
			width: `max(1px, ${100 * cell.width / width}% - 2px)`,
		});
		element.setAttribute('role', 'treeitem');
		element.setAttribute('aria-level', cell.row + 1);
		element.setAttribute('aria-label', `${node.name}, ${sizeText(node.bytes)}, ${detail(node)}`);
		element.tabIndex = cell.row === 0 ? 0 : -1;
		element.onclick = () => activate(cell);
		element.onkeydown = event => press(event, cell);
		element.onmousemove = event => showTooltip(node, event.clientX, event.clientY);
		element.onmouseleave = element.onblur = hideTooltip;
		return cell.element = element;
	}

	function drawCrumbs() {
		const crumbs = ancestry(zoomed).map(node => button('.link.clipped', () => zoom(node), node.name));

		crumbs.at(-1).setAttribute('aria-current', 'location');
		fill(byId('crumbs'), crumbs);
	}

	function draw() {
		const width = area.clientWidth || 1000;

		cells = layOut(width);
		hideTooltip();
		fill(area, cells.map(cell => drawCell(cell, width)));
		// It only grows, so that the tables stay in place during a zoom.
		area.style.height = `${Math.max(area.clientHeight, (cells.at(-1).row + 1) * ROW)}px`;
		drawCrumbs();
	}

	function zoom(node, focused = node) {
		zoomed = node;
		draw();
		(cells.find(cell => cell.node === focused) ?? cells[0]).element.focus();
	}

	function zoomOut() {
		if (zoomed.parent)
			zoom(zoomed.parent, zoomed);
	}

	function activate(cell) {
		if (cell.row === 0)
			zoomOut();
		else
			zoom(cell.node);
	}

	function moveTo(cell) {
		if (!cell)
			return;
		cell.element.focus();
		const box = cell.element.getBoundingClientRect();
		showTooltip(cell.node, box.left, box.bottom - 12);
	}

	function press(event, cell) {
		const row = cells.filter(other => other.row === cell.row);
		const action = {
			ArrowLeft: () => moveTo(row[row.indexOf(cell) - 1]),
			ArrowRight: () => moveTo(row[row.indexOf(cell) + 1]),
			ArrowUp: () => moveTo(cell.above),
			ArrowDown: () => moveTo(cells.find(other => other.above === cell)),
			Enter: () => activate(cell),
			' ': () => activate(cell),
			Escape: zoomOut,
			Backspace: zoomOut,
			Home: () => zoom(root),
		}[event.key];

		if (action && !event.altKey && !event.ctrlKey && !event.metaKey) {
			event.preventDefault();
			action();
		}
	}

	return { draw, zoom };
})();
