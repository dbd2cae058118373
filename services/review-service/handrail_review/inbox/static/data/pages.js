// Lists that are needed whole.

/**
 * The items of every page.
 * @template T
 * @param {(cursor?: string) => Promise<{items: T[], next_cursor: string | null}>} fetchPage
 */
export async function allPages(fetchPage) {
  let page = await fetchPage();
  const items = [...page.items];
  while (page.next_cursor) {
    page = await fetchPage(page.next_cursor);
    items.push(...page.items);
  }
  return items;
}
