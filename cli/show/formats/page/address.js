
// What the reader has chosen lives in the address, so that a link, a reload and Back show it again.

const view = { zoom: '', search: '', tab: '', sort: '' };

const hashOfView = () => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

function readAddress() {
	const given = new URLSearchParams(location.hash.slice(1));

	for (const key in view)
		view[key] = given.get(key) ?? '';
}

// A step that only refines the last one takes its place in the history.
function go(changes, refines = false) {
	const before = hashOfView();

	Object.assign(view, changes);
	if (hashOfView() === before)
		return;
	drawView();
	history[refines ? 'replaceState' : 'pushState'](null, '', hashOfView());
}
