
// The process, the notes, and where the resident memory is.

const USE_COLORS = {
	reachable: '#3f83ec', leaked: '#e5484d', cached: '#f0c04a', free: '#e8912d', metadata: '#b08968',
	stacks: '#2fb394', globals: '#7cb850', mappings: '#9772e0', shared: '#d473b5', files: '#9aa5b2',
	garbage: '#3aa8c1', committed: '#c9b3e6',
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
	fill(byId('facts'), facts.filter(Boolean).map((fact, at) => [at && ' \u00b7 ', make('span', fact)]));
	fill(byId('colophon'), `Made by rootscan ${summary.version}. This page loads nothing and sends nothing.`);
}

function showNotes() {
	const FIRST = 4;
	const items = notes => make('ul', notes.map(note => make('li', note.message)));
	const list = notes => [items(notes.slice(0, FIRST)), notes.length > FIRST &&
		make('details', make('summary.link', `${numberText(notes.length - FIRST)} more`), items(notes.slice(FIRST)))];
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
		make('span.faint', use.meaning),
	];

	fill(byId('memory'),
		make('div.bar', make('h2', 'Memory'), make('span',
			make('strong', sizeText(summary.resident_bytes || usedBytes)),
			summary.resident_bytes ? ' resident' : ' in the file',
			summary.swapped_bytes && ` and ${sizeText(summary.swapped_bytes)} swapped out`)),
		make('div.stack', uses.map(segment)), make('div.uses', uses.flatMap(row)));
}
