package signature

// A commas watches an array of numbers for commas that may part thousands and not
// items, as in [1,000] or [1,250, 2,500]. Plain JSON, such as [1,250], counts as that.
type commas struct {
	open   bool // only digits have come since the last comma
	digits int
	zero   bool // the first of them is one

	grouping, spaced bool // a comma was followed by three digits; by a space
}

// confuse takes the array's next byte, and reports whether its commas are now in doubt.
func (c *commas) confuse(b byte) bool {
	if c.open && '0' <= b && b <= '9' {
		c.zero = c.zero || c.digits == 0 && b == '0'
		c.digits++
		return false
	}
	isGroup := c.open && c.digits == 3
	c.grouping, c.spaced = c.grouping || isGroup, c.spaced || c.open && c.digits == 0 && b == ' '
	confused := isGroup && c.zero || c.grouping && c.spaced
	c.open, c.digits, c.zero = b == ',', 0, false
	return confused
}
