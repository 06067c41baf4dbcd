
// Puts the parts together.

function setDark(dark) {
	document.documentElement.classList.toggle('dark', dark);
	Object.assign(byId('theme'), { textContent: dark ? 'Light' : 'Dark', onclick: () => setDark(!dark) });
}

function drawView() {
	const focused = document.activeElement;

	for (const part of [search, trail, chart, tables])
		part.draw();
	document.documentElement.style.setProperty('--toolbar', `${byId('toolbar').offsetHeight}px`);
	if (!focused.isConnected)
		(byKey(focused.dataset.key) ?? byKey(`box-${tree.zoomed().key}`)).focus({ preventScroll: true });
}

// Undoes one thing: the search that is being typed, else a step of the zoom, else the search.
function backOut() {
	const typing = document.activeElement === byId('search');

	if (view.search && (typing || tree.zoomed() === tree.root))
		go({ search: '' });
	else
		chart.zoomOut();
	if (typing)
		chart.focus();
}

function openExplorer() {
	const shortcuts = onKeys({ ...search.keys, ...tables.keys });
	const followAddress = () => {
		readAddress();
		drawView();
	};
	let width = innerWidth;

	document.addEventListener('keydown', onKeys({ Escape: backOut }));
	document.addEventListener('keydown', event => event.target !== byId('search') && shortcuts(event));
	window.onpopstate = followAddress;
	window.onresize = () => {
		if (innerWidth !== width)
			drawView();
		width = innerWidth;
	};
	followAddress();
	// A link opens at what it is about. After a reload, the browser knows better.
	if (performance.getEntriesByType('navigation')[0]?.type === 'navigate' && hashOfView() !== '#')
		byId(view.zoom || view.search ? 'explorer' : 'tabs').scrollIntoView();
}

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
prefersDark.onchange = () => setDark(prefersDark.matches);
setDark(prefersDark.matches);

showHeader();
showNotes();
showFindings();
showMemory();
byId('report').hidden = false;
byId('unread').hidden = true;
byId('explorer').hidden = summary.bytes === 0;
if (summary.bytes > 0)
	openExplorer();
