// The audit, and what every part of the page needs. Text reaches the page only as text nodes; the
// page's policy makes the browser refuse a string as markup.
'use strict';

const byId = id => document.getElementById(id);

const records = byId('data').textContent.trim().split('\n').map(line => JSON.parse(line));
const all = type => records.filter(record => record.type === type);
const audit = {
	usage: all('usage'), notes: all('note'), owners: all('owner'), types: all('block_type'),
	holders: all('holder'), leaks: all('group'), paths: all('path'),
};
const [summary] = all('summary');

// make('p.faint', 'text', child); children that are false or empty are left out.
function make(selector, ...children) {
	const [tag, ...classes] = selector.split('.');
	const element = document.createElement(tag);
	element.classList.add(...classes);
	element.append(...children.flat().filter(Boolean));
	return element;
}

function fill(element, ...children) {
	element.replaceChildren(...children.flat().filter(Boolean));
	element.hidden = false;
}

function button(classes, action, ...children) {
	return Object.assign(make('button' + classes, ...children), { type: 'button', onclick: action });
}

const sum = (rows, value) => rows.reduce((total, row) => total + value(row), 0);
const numberText = number => number.toLocaleString('en-US');
const countText = (count, noun) => `${numberText(count)} ${noun}${count === 1 ? '' : 's'}`;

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

const search = {
	words: [],
	matches(text) {
		return this.words.every(word => text.toLowerCase().includes(word));
	},
};
