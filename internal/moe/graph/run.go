package graph

// Link joins jobs that follow each other into runs. ggml then calls back once for a whole run, which is most of a token,
// and has no barrier within it. A shortcut may be undone until the last node is seen, so Link is for the first job to call.
func (g *Graph) Link() {
	var last *Job
	for ; g.kernels && g.linked < len(g.nodes); g.linked++ {
		node := g.nodes[g.linked]
		if !node.Computed() || node.OnlyViews() {
			continue
		}
		index, ours := node.Job()
		if !ours {
			last = nil
			continue
		}
		if last != nil {
			last.Next = &g.Jobs[index]
			node.Skip()
		}
		last = &g.Jobs[index]
	}
}
