// The audit, and what every part of the page needs. Text reaches the page only as text nodes; the
// page's policy makes the browser refuse a string as markup.
'use strict';

const byId = id => document.getElementById(id);

const records = byId('data').textContent.trim().split('\n').map(line => JSON.parse(line));
const all = type => records.filter(record => record.type === type);
const audit = {
	findings: all('finding'), usage: all('usage'), notes: all('note'), owners: all('owner'), types: all('block_type'),
	holders: all('holder'), leaks: all('group'), paths: all('path'),
};
const [summary] = all('summary');
const NO_LEAK = `No leak was found${summary.complete ? '' : ' in what could be checked'}.`;

// make('p.faint', 'text', child); children that are false or empty are left out.
function make(selector, ...children) {
	const [tag, ...classes] = selector.split('.');
	const element = document.createElement(tag);
	element.classList.add(...classes);
	element.append(...children.flat(Infinity).filter(Boolean));
	return element;
}

function fill(element, ...children) {
	element.replaceChildren(...children.flat(Infinity).filter(Boolean));
	element.hidden = false;
}

function button(classes, action, ...children) {
	return Object.assign(make('button' + classes, ...children), { type: 'button', onclick: action });
}

const literally = text => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
// The text in parts, with what the pattern's one group finds wrapped.
const picking = (text, pattern, wrap) => text.split(pattern).map((part, at) => at % 2 ? wrap(part) : part);

// A name wraps before an arrow, or a long one before a scope, and never inside either.
function code(...parts) {
	const joint = text => [make('wbr'), make('span.whole', text)];
	const jointed = text => picking(text, text.length > 32 ? /(->|::)/ : /(->)/, joint);

	return make('code', parts.flat().map(part => typeof part === 'string' ? jointed(part) : part));
}

// A redraw keeps the focus on the element that has the same key.
function keyed(key, element) {
	element.dataset.key = key;
	return element;
}

const byKey = key => document.querySelector(`[data-key="${key}"]`);

// A handler for keydown, from an action for each key. The browser's own shortcuts stay its own.
const onKeys = actions => event => {
	if (Object.hasOwn(actions, event.key) && !event.altKey && !event.ctrlKey && !event.metaKey && !event.isComposing) {
		event.preventDefault();
		event.stopPropagation();
		actions[event.key](event);
	}
};

const sum = (rows, value) => rows.reduce((total, row) => total + value(row), 0);
const numberText = number => number.toLocaleString('en-US');
const countText = (count, noun, plural = `${noun}s`) => `${numberText(count)} ${count === 1 ? noun : plural}`;

function scaledText(value, step, units) {
	let unit = 0;
	for (; unit + 1 < units.length && value >= step - 0.05; unit++)
		value /= step;
	return `${value.toFixed(unit ? 1 : 0)}\u00a0${units[unit]}`;
}

const sizeText = bytes => scaledText(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);

// Never rounds a part to nothing or to the whole.
function percentText(part, whole) {
	const percent = whole ? Math.round(100 * part / whole) : 0;
	if (percent === 0 && part > 0)
		return '<1%';
	return percent === 100 && part < whole ? '>99%' : `${percent}%`;
}

// At most `room` characters, with an ellipsis for each part left out. Names often begin and end
// alike, so it keeps the place where this one parts from the most similar of `others`.
function shortened(text, room, others = []) {
	const letters = [...text];
	const part = (from, to) => letters.slice(from, to).join('');
	const inCommon = other => {
		const theirs = [...other];
		return letters.findIndex((letter, at) => letter !== theirs[at]);
	};

	if (letters.length <= room)
		return text;
	const fork = Math.max(0, ...others.map(inCommon));
	const head = room < 12 ? room - 1 : Math.ceil(room * .6);

	if (fork < head)
		return `${part(0, head)}\u2026${part(letters.length - (room - head - 1))}`;
	const start = room < 12 ? 0 : Math.floor(room / 3);
	const left = room - start - 1;
	const word = letters.slice(0, fork).findLastIndex(letter => /[\W_]/.test(letter)) + 1;
	const from = Math.max(word, fork - Math.floor((left - 1) / 2));

	return `${part(0, start)}\u2026` +
		(from + left >= letters.length ? part(-left) : `${part(from, from + left - 1)}\u2026`);
}

const GREY = [215, 14];
const RED = [355, 85];
const PALETTE = [[214, 88], [165, 55], [38, 90], [265, 70], [190, 65], [95, 48], [320, 55], [20, 75]];

function tinted(element, [hue, saturation]) {
	element.classList.add('tinted');
	element.style.setProperty('--hue', hue);
	element.style.setProperty('--saturation', `${saturation}%`);
	return element;
}

function placeOf(owner) {
	if (owner.source === 'leaked')
		return 'no pointer leads here';
	if (owner.module)
		return owner.name.includes('+0x') ? 'global without a symbol' : `global in ${owner.module}`;
	if (owner.function && !owner.name.includes(` ${owner.function}`))
		return `local of ${owner.function}${owner.tid ? `, thread ${owner.tid}` : ''}`;
	if (owner.source === 'mapping')
		return 'outside the heap';
	return owner.tid ? `thread ${owner.tid}` : owner.source;
}

audit.owners.forEach((owner, rank) => Object.assign(owner, {
	bytes: owner.retained_bytes + owner.shared_bytes,
	blocks: owner.retained_blocks + owner.shared_blocks,
	place: placeOf(owner),
	tint: owner.source === 'leaked' ? RED : PALETTE[rank % PALETTE.length],
}));
