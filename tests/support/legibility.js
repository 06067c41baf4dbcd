// Gives what a reader of the page could not read: text with a contrast under 4.5 (WCAG 2), text that
// is cut without a mark, and a page wider than its window.
(() => {
	const channels = color => color.match(/[\d.]+/g).map(Number);
	const over = ([red, green, blue, alpha = 1], below) =>
		[red, green, blue].map((value, at) => value * alpha + below[at] * (1 - alpha));
	const linear = value => value <= 10.31 ? value / 3294.6 : ((value / 255 + .055) / 1.055) ** 2.4;
	const luminance = ([red, green, blue]) => .2126 * linear(red) + .7152 * linear(green) + .0722 * linear(blue);
	const faults = [];
	const known = new Map([[null, [[255, 255, 255]]]]);
	let least = Infinity;

	// More than one where there are stripes.
	function backgrounds(element) {
		if (known.has(element))
			return known.get(element);
		const style = getComputedStyle(element);
		const plain = backgrounds(element.parentElement).map(below => over(channels(style.backgroundColor), below));
		const stripe = style.backgroundImage.match(/rgba?\(.*?\)/);

		if (style.opacity !== '1' || style.filter !== 'none')
			faults.push(`the colours of ${element.className} cannot be measured`);
		known.set(element, stripe ? [...plain, ...plain.map(below => over(channels(stripe[0]), below))] : plain);
		return known.get(element);
	}

	function measure(element, text, pseudo) {
		for (const background of backgrounds(element)) {
			const pair = [over(channels(getComputedStyle(element, pseudo).color), background), background];
			const [dark, light] = pair.map(luminance).sort((a, b) => a - b);
			const contrast = (light + .05) / (dark + .05);

			least = Math.min(least, contrast);
			if (contrast < 4.5)
				faults.push(`contrast ${contrast.toFixed(2)}: ${text}`);
		}
	}

	for (const element of document.querySelectorAll('body *')) {
		const style = getComputedStyle(element);
		const text = element.textContent.slice(0, 60);

		if (element.getClientRects().length === 0)
			continue;
		if (element.placeholder)
			measure(element, element.placeholder, '::placeholder');
		if (element.placeholder || [...element.childNodes].some(node => node.data?.trim()))
			measure(element, text);
		for (const pseudo of ['::before', '::after'])
			if (/^".+"$/.test(getComputedStyle(element, pseudo).content))
				measure(element, `${pseudo} of ${text}`, pseudo);
		const isCut = element.scrollWidth > element.clientWidth + 1 || element.scrollHeight > element.clientHeight + 1;
		const isMarked = style.textOverflow === 'ellipsis' || style.webkitLineClamp !== 'none';

		if (text && style.overflow !== 'visible' && isCut && !isMarked)
			faults.push(`cut without a mark: ${text}`);
	}
	if (document.documentElement.scrollWidth > innerWidth)
		faults.push('wider than the window');
	return { faults, least };
})()
