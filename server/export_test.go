package server

// Routes returns every row of the route table, as "METHOD PATH".
func Routes() (patterns []string) {
	for _, route := range new(Options).routes(nil) {
		patterns = append(patterns, route.Pattern)
	}
	return patterns
}
