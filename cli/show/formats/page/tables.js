
// The tables. A column has a title, a value to sort and search by, and a way to show that.

const tables = (() => {
	const FIRST_ROWS = 50;
	const MOST_INDENT = 8;
	const ownersByName = new Map([...audit.owners].reverse().map(owner => [owner.name, owner]));
	const tintOf = name => ownersByName.get(name)?.tint ?? GREY;
	const marked = text => code(search.marked(text));

	const size = (title, value) => ({ title, value, kind: 'number', show: row => sizeText(value(row)) });
	const count = (title, value) => ({ title, value, kind: 'number', show: row => numberText(value(row)) });
	const text = (title, value, show = row => marked(value(row))) => ({ title, value, kind: 'text', show, isText: true });
	// What tells the rows apart, so it is never cut.
	const name = (...column) => ({ ...text(...column), kind: 'name' });
	const address = (title, value) => ({ ...text(title, value), kind: 'address' });
	const share = (value, tint) => ({
		title: 'Of the heap', value, kind: 'share',
		show(row) {
			const bar = tinted(make('div'), tint(row));
			bar.style.width = `${100 * value(row) / summary.bytes}%`;
			return make('div.meter', make('div', bar), make('span.number', percentText(value(row), summary.bytes)));
		},
	});

	function zoomLink(node, tint, ...label) {
		const parts = [tinted(make('span.swatch'), tint), make('span', ...label)];
		return node ? button('.link.named', () => chart.reveal(node), parts) : make('span.named', parts);
	}

	function ownerLink(title, owner = ownersByName.get(title)) {
		return zoomLink(owner?.node, owner?.tint ?? GREY, marked(title));
	}

	function treeLink(node) {
		const lead = search.active() && node.kind === 'type' ? node.trail : node.member;
		const link = zoomLink(node, node.tint, lead && [make('strong', marked(lead)), make('code', ': ')], marked(node.name),
			node.owner && make('span.faint', ' ', search.marked(node.owner.place)),
			node.shared && make('span.faint', ' shared'));

		if (!search.active())
			link.style.setProperty('--indent', Math.min(node.depth - tree.zoomed().children[0].depth, MOST_INDENT));
		return link;
	}

	// All that is right below the zoomed box, and what is large further down.
	function outline(compare) {
		const zoomed = tree.zoomed();
		const rows = [];

		for (const waiting = [...zoomed.children].sort(compare).reverse(); waiting.length > 0;) {
			rows.push(waiting.pop());
			waiting.push(...rows.at(-1).children.filter(node => node.bytes >= zoomed.bytes / 50).sort(compare).reverse());
		}
		return rows;
	}

	function remainder(what, bytes) {
		return bytes > 0 ? `${what} ${sizeText(bytes)} more.` : '';
	}

	const lists = [{
		title: 'Tree',
		pick: compare => search.active() ? [...search.found()].sort(compare) : outline(compare),
		remark: 'What the zoomed box keeps, each row held by the one it is indented under. A search lists its matches instead.',
		columns: [
			name('Member and type', labelOf, treeLink),
			share(row => row.bytes, row => row.tint),
			size('Retained', row => row.bytes),
			count('Blocks', row => row.count ?? row.blocks),
		],
	}, {
		title: 'Owners', rows: audit.owners,
		remark: 'Alone: freed if this owner let go. Shared: others keep it too; it counts for the nearest. ' +
			remainder('Smaller owners keep', summary.bytes - sum(audit.owners, owner => owner.bytes)),
		columns: [
			name('Owner', row => row.name, row => ownerLink(row.name, row)),
			text('Where', row => row.place, row => make('span.faint', search.marked(row.place))),
			share(row => row.bytes, row => row.tint),
			size('Alone', row => row.retained_bytes),
			size('Shared', row => row.shared_bytes),
			count('Blocks', row => row.blocks),
			text('Chiefly', row => row.block_type,
				row => [make('span.faint', `${numberText(row.type_blocks)} \u00d7 `), marked(row.block_type)]),
		],
	}, {
		title: 'Types', rows: audit.types,
		remark: 'Retained: with what only blocks of this type keep, so rows overlap. ' +
			remainder('Other types have', summary.bytes - sum(audit.types, type => type.bytes)),
		columns: [
			name('Type', row => row.name),
			share(row => row.retained_bytes, row => tintOf(row.owner)),
			size('Retained', row => row.retained_bytes),
			size('Own', row => row.bytes),
			count('Blocks', row => row.blocks),
			text('Main owner', row => row.owner, row => ownerLink(row.owner)),
		],
	}, {
		title: 'Blocks', rows: audit.holders,
		remark: 'The single blocks that keep the most. "rootscan show TARGET ADDRESS" prints one, and "why" the pointers to it.',
		columns: [
			name('Type', row => row.block_type),
			address('Address', row => row.address),
			share(row => row.retained_bytes, row => tintOf(row.owner)),
			size('Retained', row => row.retained_bytes),
			size('Own', row => row.size),
			count('Blocks', row => row.retained_blocks),
			text('Owner', row => row.owner, row => ownerLink(row.owner)),
		],
	}, {
		title: 'Leaks', rows: audit.leaks,
		remark: [
			audit.leaks.length ? 'Groups of one size and shape. Leaked includes the blocks that they hold.' : NO_LEAK,
			remainder(`${countText(summary.leak_groups - audit.leaks.length, 'smaller group')} hold`,
				summary.leaked_bytes - sum(audit.leaks, leak => leak.bytes)),
			summary.possible_bytes ? `${sizeText(summary.possible_bytes)} is possibly leaked: see "rootscan leaks --possible".` : '',
		].join(' '),
		columns: [
			name('Type', row => (row.name || `several types [${row.shape}]`) + (row.cycle ? ' (cycle)' : '')),
			size('Leaked', row => row.bytes),
			count('Blocks', row => row.blocks),
			size('Each', row => row.size),
			count('They hold', row => row.indirect_blocks),
			address('First at', row => row.addresses[0] ?? ''),
			text('Contents', row => row.contents),
		],
	}];
	const slug = ({ title }) => title.toLowerCase().replaceAll(' ', '-');
	const current = () => lists.find(list => slug(list) === view.tab) ?? lists[0];
	let allShownFor = null; // the rows, whatever their order

	// In the address, a minus sign puts the largest first.
	function orderOf(list) {
		const column = list.columns.find(other => slug(other) === view.sort.replace(/^-/, ''));

		return column ? { column, descending: view.sort.startsWith('-') }
			: { column: list.columns.find(other => !other.isText), descending: true };
	}

	function rowsOf(list, compare = () => 0) {
		const columns = list.columns.filter(column => column.isText);

		return list.pick?.(compare) ??
			list.rows.filter(row => search.matches(columns.map(column => column.value(row)).join(' '))).sort(compare);
	}

	function comparison({ column: { value, isText, kind }, descending }) {
		const { compare } = new Intl.Collator('en', { numeric: kind !== 'address' });
		const ascending = isText ? (a, b) => compare(value(a), value(b)) : (a, b) => value(a) - value(b);

		return descending ? (a, b) => ascending(b, a) : ascending;
	}

	function heading(column, order) {
		const descending = column === order.column ? !order.descending : !column.isText;
		const sort = () => go({ sort: (descending ? '-' : '') + slug(column) });
		const cell = make(`th.${column.kind}`, keyed(`sort-${slug(column)}`, button('', sort, column.title)));

		if (column === order.column)
			cell.setAttribute('aria-sort', order.descending ? 'descending' : 'ascending');
		return cell;
	}

	function tableCell(row, column) {
		const cell = make(`td.${column.kind}`, make('div', column.show(row)));

		cell.dataset.title = column.title;
		cell.title = column.isText ? column.value(row) : numberText(column.value(row));
		return cell;
	}

	function select(list) {
		if (list !== current())
			go({ tab: list === lists[0] ? '' : slug(list), sort: '' });
		byKey('tab').focus();
	}

	function tab(list, index) {
		const element = button('', () => select(list), list.title, make('span', numberText(rowsOf(list).length)));

		element.setAttribute('role', 'tab');
		element.setAttribute('aria-selected', list === current());
		element.tabIndex = list === current() ? 0 : -1;
		element.onkeydown = onKeys({
			ArrowLeft: () => select(lists.at(index - 1)),
			ArrowRight: () => select(lists[(index + 1) % lists.length]),
		});
		return list === current() ? keyed('tab', element) : element;
	}

	function draw() {
		const list = current();
		const order = orderOf(list);
		const rows = rowsOf(list, comparison(order));
		const subject = [view.tab, view.zoom, view.search].join();
		const shown = allShownFor === subject ? Infinity : FIRST_ROWS;
		const showAll = () => {
			allShownFor = subject;
			draw();
			(byId('panel').querySelectorAll('tbody tr')[shown].querySelector('button') ?? byKey('tab')).focus({ preventScroll: true });
		};

		fill(byId('tabs'), lists.map(tab));
		fill(byId('panel'),
			rows.length && make('table', make('thead', make('tr', list.columns.map(column => heading(column, order)))),
				make('tbody', rows.slice(0, shown).map(row => make('tr', list.columns.map(column => tableCell(row, column)))))),
			rows.length > shown && make('p', button('.link', showAll, `Show all ${numberText(rows.length)}`)),
			!rows.length && search.active() && make('p', 'Nothing here matches the search.'),
			make('p', !rows.length && list.pick ? !search.active() && 'The zoomed box keeps nothing but itself.' : list.remark));
	}

	function reveal(list) {
		select(list);
		byId('tabs').scrollIntoView();
	}

	return {
		draw,
		revealLeaks: () => reveal(lists.at(-1)),
		keys: Object.fromEntries(lists.map((list, index) => [index + 1, () => reveal(list)])),
	};
})();
