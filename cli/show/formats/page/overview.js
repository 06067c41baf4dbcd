
// The first screen: which variable to look at, and where the resident memory is.

const USE_COLORS = {
	reachable: '#3f83ec', leaked: '#e5484d', cached: '#f0c04a', free: '#e8912d', metadata: '#b08968',
	stacks: '#2fb394', globals: '#7cb850', mappings: '#9772e0', shared: '#d473b5', files: '#9aa5b2',
};
const usedBytes = sum(audit.usage, use => use.bytes);

function showHeader() {
	const time = new Date(summary.captured_at_us / 1000);
	const facts = [
		`pid ${summary.pid}`,
		countText(summary.threads, 'thread'),
		summary.allocator,
		summary.origin !== 'live' && `from a ${summary.origin}`,
		summary.captured_at_us && `${time.toISOString().slice(0, 19).replace('T', ' ')} UTC`,
		summary.pause_us && `paused ${scaledText(summary.pause_us, 1000, ['\u00b5s', 'ms', 's'])}`,
	];
	document.title = `${summary.name} (${summary.pid}) \u00b7 rootscan heap`;
	fill(byId('process'), summary.name);
	fill(byId('facts'), facts.filter(Boolean).join(' \u00b7 '));
	fill(byId('colophon'), `Made by rootscan ${summary.version}. This page loads nothing and sends nothing.`);
}

function showNotes() {
	const list = notes => make('ul', notes.map(note => make('li', note.message)));
	const others = audit.notes.filter(note => !note.incomplete);
	const missing = summary.note_count - audit.notes.length;

	if (missing > 0)
		others.push({ message: `${countText(missing, 'more note')}: see the report in text or JSON.` });
	if (!summary.complete)
		fill(byId('incomplete'), make('strong', 'This report is incomplete, so its figures may be wrong.'),
			list(audit.notes.filter(note => note.incomplete)));
	if (others.length > 0)
		fill(byId('notes'), make('h2', 'Notes'), list(others));
}

function shellWord(text) {
	return /^[\w./:+=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function commandBox(purpose, command) {
	const code = make('code', command);
	const copy = button('', async () => {
		getSelection().selectAllChildren(code);
		await navigator.clipboard.writeText(command);
		copy.textContent = 'Copied';
	}, 'Copy');
	return [make('p.next.faint', purpose), make('div.command', code, navigator.clipboard && copy)];
}

function nextStep(owner) {
	const target = shellWord(summary.target);
	const holder = audit.holders.find(block => block.owner === owner.name);

	if (owner.source === 'leaked')
		return commandBox('For each group of leaks:', `rootscan leaks ${target}`);
	return holder && commandBox('For the pointers that lead there:', `rootscan why ${target} ${holder.address}`);
}

// The largest owner is a false lead if the memory is somewhere else. Mapped files are not that
// somewhere: they are in every process, and the kernel can drop them.
function caveat() {
	const larger = audit.usage
		.filter(use => !['reachable', 'leaked', 'files'].includes(use.kind) && use.bytes > summary.bytes)
		.sort((a, b) => b.bytes - a.bytes)[0];

	return larger && make('p.caveat', make('strong', sizeText(larger.bytes)),
		', more than the whole heap, is under ', make('strong', larger.kind), `: ${larger.meaning}.`);
}

function sharing(owner) {
	const mostly = owner.shared_bytes > owner.retained_bytes;

	return owner.shared_bytes > owner.bytes / 200 && make('p.faint',
		`${sizeText(owner.shared_bytes)} ${mostly ? 'of that' : 'more'} is kept together with others`,
		owner.shared_with && [', such as ', make('code', owner.shared_with)], '.');
}

function leakLine() {
	if (summary.leaked_blocks === 0)
		return make('p.faint', 'No leak was found.');
	return make('p.faint', button('.link', () => tables.reveal('Leaks'),
		`${sizeText(summary.leaked_bytes)} is leaked`), `, in ${countText(summary.leaked_blocks, 'block')}.`);
}

function showVerdict() {
	const [owner] = audit.owners;

	if (!owner)
		return fill(byId('verdict'), make('h2', 'Look here first'), make('h1', 'No block was found in the heap'), caveat());
	const leaked = owner.source === 'leaked';
	const bytes = owner.shared_bytes > owner.retained_bytes ? owner.bytes : owner.retained_bytes;
	const headline = make('h1', make('code', leaked ? 'Leaks' : owner.name),
		` ${leaked ? 'hold' : 'keeps'} ${sizeText(bytes)}`);

	headline.classList.toggle('leaked', leaked);
	headline.classList.toggle('long', owner.name.length > 60);
	fill(byId('verdict'), make('h2', 'Look here first'),
		make('div', headline, make('p.faint', owner.place)),
		make('p', make('strong', `${percentText(bytes, summary.bytes)} of the heap`),
			`, ${owner.type_blocks === owner.blocks ? '' : 'chiefly '}in ${numberText(owner.type_blocks)}\u00a0\u00d7\u00a0`,
			make('code', owner.block_type), '.'),
		sharing(owner), !leaked && leakLine(), caveat(), nextStep(owner));
}

function showMemory() {
	const uses = audit.usage.filter(use => use.bytes > 0);
	const colored = (element, use) => {
		element.style.background = USE_COLORS[use.kind] ?? USE_COLORS.files;
		return element;
	};
	const segment = use => {
		const element = colored(make('div'), use);
		element.style.flexGrow = 1000 * use.bytes / usedBytes;
		element.title = `${use.kind}: ${sizeText(use.bytes)}`;
		return element;
	};
	const row = use => [
		colored(make('span.swatch'), use),
		make('span', use.kind),
		make('span.number', sizeText(use.bytes)),
		make('span.number.faint', percentText(use.bytes, usedBytes)),
		Object.assign(make('span.faint.clipped', use.meaning), { title: use.meaning }),
	];

	fill(byId('memory'),
		make('div.bar', make('h2', 'Memory'), make('span',
			make('strong', sizeText(summary.resident_bytes || usedBytes)),
			summary.resident_bytes ? ' resident' : ' in the file',
			summary.swapped_bytes && ` and ${sizeText(summary.swapped_bytes)} swapped out`)),
		make('div.stack', uses.map(segment)), make('div.uses', uses.flatMap(row)));
}
