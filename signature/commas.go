package signature

// A commas finds out whether the commas in an array of numbers may separate
// thousands, as in [1,000] or [1,250, 2,500]. [1,250] is plain JSON, and is two items.
type commas struct {
	open   bool // only digits have come since the last comma
	digits int  // how many
	zero   bool // the first of those digits is 0

	grouping bool // some comma was followed by three digits
	spaced   bool // some comma was followed by a space
}

// ambiguous takes the array's next byte, and reports whether its commas can now be read in two ways.
func (c *commas) ambiguous(b byte) bool {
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
