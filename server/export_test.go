package server

// Routes returns every row of the route table, as "METHOD PATH".
func Routes() (patterns []string) {
	for _, route := range new(server).routes() {
		patterns = append(patterns, route.method+" "+route.path)
	}
	return patterns
}
