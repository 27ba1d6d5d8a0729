//go:build external

package browsertest

// layoutFaults is script that lists what does not fit the window. Only a table of figures may scroll, and only on a phone.
const layoutFaults = `(() => {
	const faults = [];
	const phone = matchMedia("(width < 40rem)").matches;
	const visible = (root, selector) => [...root.querySelectorAll(selector)].filter((element) => element.checkVisibility());
	const extra = document.documentElement.scrollWidth - innerWidth;
	if (extra > 0) faults.push("the page is " + extra + " px too wide");

	for (const table of visible(document, ".table")) {
		const hidden = table.scrollWidth - table.clientWidth;
		const mayScroll = phone && !table.matches("[data-stacks]") && table.querySelector("th.num");
		if (hidden > 1 && !mayScroll) faults.push("the table " + table.ariaLabel + " is " + hidden + " px too wide");
		const edge = table.getBoundingClientRect().right;
		const clipped = visible(table, ".button, [data-actions] :is(a, button)").find((action) => action.getBoundingClientRect().right > edge);
		if (clipped) faults.push("the action " + (clipped.ariaLabel ?? clipped.innerText) + " is clipped in the table " + table.ariaLabel);
	}

	// A custom range, a tag and the unfolded filters may take a second line.
	const filters = document.getElementById("filters");
	if (filters && !phone && !filters.querySelector("[open], .filter-tag, [value=custom]:checked")) {
		const tops = visible(filters, "input, select, summary, button").map((control) => control.getBoundingClientRect().top);
		if (Math.max(...tops) - Math.min(...tops) > 4) faults.push("the filters are not on one line");
	}
	return faults;
})()`

func (b *Browser) checkLayout(name string, width int64) {
	b.t.Helper()
	for _, fault := range Evaluate[[]string](b, layoutFaults) {
		b.t.Errorf("%s at %d px: %s", name, width, fault)
	}
}
