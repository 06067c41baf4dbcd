
// The tables. A column has a title, a value to sort and search by, and a way to show that.

const tables = (() => {
	const FIRST_ROWS = 50;
	const ownersByName = new Map([...audit.owners].reverse().map(owner => [owner.name, owner]));
	const tintOf = name => ownersByName.get(name)?.tint ?? GREY;

	const size = (title, value) => ({ title, value, kind: '.number', show: row => sizeText(value(row)) });
	const count = (title, value) => ({ title, value, kind: '.number', show: row => numberText(value(row)) });
	const text = (title, value, show = row => make('code', value(row))) => ({ title, value, kind: '.text', show });
	const address = (title, value) => ({ ...text(title, value), kind: '.address' });
	const share = (value, tint) => ({
		title: 'Of the heap', value, kind: '.share',
		show(row) {
			const bar = tinted(make('div'), tint(row));
			bar.style.width = `${100 * value(row) / summary.bytes}%`;
			return make('div.meter', make('div', bar), make('span.number', percentText(value(row), summary.bytes)));
		},
	});

	function ownerLink(name, owner = ownersByName.get(name)) {
		const label = [tinted(make('span.swatch'), owner?.tint ?? GREY), make('code', name)];
		return owner?.node ? button('.link.clipped', () => chart.zoom(owner.node), label) : label;
	}

	function remainder(what, bytes) {
		return bytes > 0 ? `${what} ${sizeText(bytes)} more.` : '';
	}

	const lists = [{
		title: 'Suspects', rows: audit.owners,
		remark: 'Alone: freed if this owner let go. Shared: others keep it too; it counts for the nearest. ' +
			remainder('Smaller owners keep', summary.bytes - sum(audit.owners, owner => owner.bytes)),
		columns: [
			text('Owner', row => row.name, row => ownerLink(row.name, row)),
			text('Where', row => row.place, row => make('span.faint', row.place)),
			share(row => row.bytes, row => row.tint),
			size('Alone', row => row.retained_bytes),
			size('Shared', row => row.shared_bytes),
			count('Blocks', row => row.blocks),
			text('Chiefly', row => row.block_type,
				row => [make('span.faint', `${numberText(row.type_blocks)} \u00d7 `), make('code', row.block_type)]),
		],
	}, {
		title: 'Types', rows: audit.types,
		remark: 'Retained: with what only blocks of this type keep, so rows overlap. ' +
			remainder('Other types have', summary.bytes - sum(audit.types, type => type.bytes)),
		columns: [
			text('Type', row => row.name),
			share(row => row.retained_bytes, row => tintOf(row.owner)),
			size('Retained', row => row.retained_bytes),
			size('Own', row => row.bytes),
			count('Blocks', row => row.blocks),
			text('Main owner', row => row.owner, row => ownerLink(row.owner)),
		],
	}, {
		title: 'Blocks', rows: audit.holders,
		remark: 'The single blocks that keep the most. "rootscan why TARGET ADDRESS" shows the pointers to one.',
		columns: [
			address('Address', row => row.address),
			text('Type', row => row.block_type),
			share(row => row.retained_bytes, row => tintOf(row.owner)),
			size('Retained', row => row.retained_bytes),
			size('Own', row => row.size),
			count('Blocks', row => row.retained_blocks),
			text('Owner', row => row.owner, row => ownerLink(row.owner)),
		],
	}, {
		title: 'Leaks', rows: audit.leaks,
		remark: [
			audit.leaks.length ? 'Groups of one size and shape. Leaked includes the blocks that they hold.' : 'No leak was found.',
			remainder(`${countText(summary.leak_groups - audit.leaks.length, 'smaller group')} hold`,
				summary.leaked_bytes - sum(audit.leaks, leak => leak.bytes)),
			summary.possible_bytes ? `${sizeText(summary.possible_bytes)} is possibly leaked: see "rootscan leaks --possible".` : '',
		].join(' '),
		columns: [
			text('Type or shape', row => (row.block_type || row.shape) + (row.cycle ? ' (cycle)' : '')),
			size('Leaked', row => row.bytes),
			count('Blocks', row => row.blocks),
			size('Each', row => row.size),
			count('They hold', row => row.indirect_blocks),
			address('First at', row => row.addresses[0] ?? ''),
			text('Contents', row => row.contents),
		],
	}];
	const isText = column => column.kind === '.text' || column.kind === '.address';
	let current = lists[0];

	for (const list of lists)
		Object.assign(list, { order: list.columns.find(column => !isText(column)), descending: true, shown: FIRST_ROWS });

	function matching(list) {
		const columns = list.columns.filter(isText);
		return list.rows.filter(row => search.matches(columns.map(column => column.value(row)).join(' ')));
	}

	function sorted(list) {
		const { value } = list.order;
		const { compare } = new Intl.Collator('en', { numeric: list.order.kind === '.text' });
		const ascending = isText(list.order) ? (a, b) => compare(value(a), value(b)) : (a, b) => value(a) - value(b);

		return matching(list).sort(list.descending ? (a, b) => ascending(b, a) : ascending);
	}

	function heading(column) {
		const cell = make('th' + column.kind, button('', () => {
			current.descending = column === current.order ? !current.descending : !isText(column);
			current.order = column;
			draw();
			document.querySelector('th[aria-sort] button').focus();
		}, column.title));

		if (column === current.order)
			cell.setAttribute('aria-sort', current.descending ? 'descending' : 'ascending');
		return cell;
	}

	function tableRow(row) {
		return make('tr', current.columns.map(column => Object.assign(
			make('td.clipped' + column.kind, column.show(row)),
			{ title: isText(column) ? column.value(row) : numberText(column.value(row)) })));
	}

	function select(list) {
		current = list;
		draw();
		document.querySelector('[aria-selected=true]').focus();
	}

	function tab(list, index) {
		const element = button('', () => select(list), list.title, make('span', numberText(matching(list).length)));

		element.setAttribute('role', 'tab');
		element.setAttribute('aria-selected', list === current);
		element.tabIndex = list === current ? 0 : -1;
		element.onkeydown = event => {
			const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
			if (step)
				select(lists.at((index + step) % lists.length));
		};
		return element;
	}

	function draw() {
		const rows = sorted(current);
		const showAll = () => {
			current.shown = Infinity;
			draw();
		};

		fill(byId('tabs'), lists.map(tab));
		fill(byId('panel'),
			rows.length && make('table', make('thead', make('tr', current.columns.map(heading))),
				make('tbody', rows.slice(0, current.shown).map(tableRow))),
			rows.length > current.shown && make('p', button('.link', showAll, `Show all ${numberText(rows.length)}`)),
			!rows.length && current.rows.length && make('p', 'Nothing here matches the search.'),
			make('p', current.remark));
	}

	function reveal(title) {
		select(lists.find(list => list.title === title));
		byId('lists').scrollIntoView({ block: 'nearest' });
	}

	return { draw, reveal };
})();
