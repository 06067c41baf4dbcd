
// Puts the parts together.

function setDark(dark) {
	document.documentElement.classList.toggle('dark', dark);
	Object.assign(byId('theme'), { textContent: dark ? 'Light' : 'Dark', onclick: () => setDark(!dark) });
}

function drawHeap() {
	if (summary.bytes > 0) {
		chart.draw();
		tables.draw();
	}
}

const prefersDark = matchMedia('(prefers-color-scheme: dark)');
prefersDark.onchange = () => setDark(prefersDark.matches);
setDark(prefersDark.matches);

byId('search').oninput = event => {
	search.words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
	drawHeap();
};
document.onkeydown = event => {
	if (event.key === '/' && event.target !== byId('search')) {
		event.preventDefault();
		byId('search').select();
	}
};
window.onresize = () => summary.bytes > 0 && chart.draw();

showHeader();
showNotes();
showVerdict();
showMemory();
byId('report').hidden = false;
byId('retention').hidden = byId('lists').hidden = summary.bytes === 0;
drawHeap();
byId('unread').hidden = true;
