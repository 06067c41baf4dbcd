
// What opens the page: the causes of resident memory, each with its evidence and what to do.

// A label writes each odd byte and each backslash as \xNN, which the shell's $'' undoes.
function shellWord(text) {
	if (text.includes('\\'))
		return `$'${text.replaceAll("'", "\\'")}'`;
	return /^[\w./:+=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function commandLine(purpose, name, address) {
	const command = `rootscan ${name} ${shellWord(summary.target)} ${address}`;
	const line = make('code', command);
	const copy = button('', async () => {
		getSelection().selectAllChildren(line);
		await navigator.clipboard.writeText(command);
		copy.textContent = 'Copied';
	}, 'Copy');

	copy.onblur = () => copy.textContent = 'Copy';
	copy.disabled = !navigator.clipboard;
	return make('div.command', make('span.faint', purpose), line, copy);
}

// Sets the finding's own names in the text as code, with the members that follow them.
function withNames(text, { owner, block_type: type }) {
	const names = [owner, type].filter(Boolean).sort((a, b) => b.length - a.length).map(literally);
	const pattern = String.raw`(?<!\w)((?:${names.join('|')})(?:\[\]|->\w+|\.\w+)*)(?!\w)`;

	return names.length ? picking(text, new RegExp(pattern), code) : text;
}

function findingCard(finding, place) {
	const node = finding.path && tree.find(`${finding.path}`);
	const lines = Object.values(finding.lines);
	const leaks = finding.kind === 'leak';
	const card = make('details.finding',
		make('summary', make('span.rank', `${place + 1}`), make('h3', withNames(finding.message, finding))),
		make('div',
			lines.length && make('ul.evidence', lines.map(line => make('li', withNames(line, finding)))),
			make('p.advice', make('strong', 'To do: '), withNames(finding.advice, finding)),
			finding.address && make('div.commands', commandLine('See one block', 'show', finding.address),
				commandLine(leaks ? 'Why it is lost' : 'What points to it', 'why', finding.address)),
			(node || leaks) && make('p.more', node && button('.link', () => chart.reveal(node), 'Show in the chart'),
				leaks && button('.link', tables.revealLeaks, 'List the leaks'))));

	card.classList.toggle('leak', leaks);
	card.classList.toggle('headline', place === 0 && finding.message.length < 120);
	card.open = place === 0;
	return card;
}

// The largest owner is a false lead if the memory is somewhere else. Mapped files are not that
// somewhere: they are in every process, and the kernel can drop them.
function caveat() {
	const larger = audit.usage
		.filter(use => !['reachable', 'leaked', 'garbage', 'files'].includes(use.kind) && use.bytes > summary.bytes)
		.sort((a, b) => b.bytes - a.bytes)[0];

	return larger && make('p.caveat', make('strong', sizeText(larger.bytes)),
		', more than the whole heap, is under ', make('strong', larger.kind), `: ${larger.meaning}.`);
}

function leakLine() {
	if (summary.leaked_blocks === 0)
		return make('p.faint', NO_LEAK);
	return make('p.faint', button('.link', tables.revealLeaks, `${sizeText(summary.leaked_bytes)} is leaked`),
		`, in ${countText(summary.leaked_blocks, 'block')}.`);
}

function withoutFindings() {
	const owner = audit.owners.find(other => other.source !== 'leaked');

	if (summary.blocks === 0)
		return [make('h3', 'No block was found in the heap'), caveat()];
	return [
		make('h3', summary.complete ? 'No cause of memory use stands out' : 'No cause stands out in what could be checked'),
		make('p', `The heap has ${sizeText(summary.bytes)} in ${countText(summary.blocks, 'block')}.`,
			owner && [' Its largest owner, ', code(owner.name), `, keeps ${sizeText(owner.bytes)}.`]),
		caveat(),
	];
}

function showFindings() {
	const cards = audit.findings.map(findingCard);
	const smaller = cards.splice(5);
	const missing = summary.finding_count - audit.findings.length;

	fill(byId('findings'), make('h1', 'Findings'), cards.length ? cards : withoutFindings(),
		smaller.length && make('details.smaller', make('summary.link', countText(smaller.length, 'smaller finding')), smaller),
		missing && make('p.faint', `${countText(missing, 'more finding')}: see the report in text or JSON.`),
		summary.blocks > 0 && !audit.findings.some(finding => finding.kind === 'leak') && leakLine());
}
