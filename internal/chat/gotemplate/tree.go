package gotemplate

// This file searches and changes a parsed template.

import (
	"slices"
	"strings"
	"text/template/parse"
)

// branch returns the parts of an if, a range or a with, and nil for any other node.
func branch(node parse.Node) *parse.BranchNode {
	switch n := node.(type) {
	case *parse.IfNode:
		return &n.BranchNode
	case *parse.RangeNode:
		return &n.BranchNode
	case *parse.WithNode:
		return &n.BranchNode
	}
	return nil
}

func children(node parse.Node) (all []parse.Node) {
	switch n := node.(type) {
	case *parse.ListNode:
		return n.Nodes
	case *parse.ActionNode:
		return []parse.Node{n.Pipe}
	case *parse.ChainNode:
		return []parse.Node{n.Node}
	case *parse.PipeNode:
		for _, command := range n.Cmds {
			all = append(all, command.Args...)
		}
	}
	if b := branch(node); b != nil {
		if all = []parse.Node{b.Pipe, b.List}; b.ElseList != nil {
			all = append(all, b.ElseList)
		}
	}
	return all
}

// visit calls f for all that is below a node, and then for the node.
func visit(node parse.Node, f func(parse.Node)) {
	for _, child := range children(node) {
		visit(child, f)
	}
	f(node)
}

func holds(node parse.Node, wanted func(parse.Node) bool) (found bool) {
	visit(node, func(n parse.Node) { found = found || wanted(n) })
	return found
}

// names reports whether a field is used in or below a node.
func names(node parse.Node, field string) bool {
	return holds(node, func(node parse.Node) bool {
		switch n := node.(type) {
		case *parse.FieldNode:
			return slices.Contains(n.Ident, field)
		case *parse.VariableNode:
			return slices.Contains(n.Ident, field)
		}
		return false
	})
}

// endAtResponse drops what follows the first action that prints the response, and reports whether there is one.
func endAtResponse(list *parse.ListNode) bool {
	for i, node := range list.Nodes {
		found := node.Type() == parse.NodeAction && names(node, "Response")
		if b := branch(node); b != nil {
			found = endAtResponse(b.List) || b.ElseList != nil && endAtResponse(b.ElseList)
		}
		if found {
			list.Nodes = list.Nodes[:i+1]
			return true
		}
	}
	return false
}

// addSteps puts empty text at the start of each block, and after each of its nodes. text/template
// has no limits and cannot be interrupted, but it writes that text, and a meter may then fail.
func addSteps(root parse.Node) {
	step := &parse.TextNode{NodeType: parse.NodeText}
	visit(root, func(node parse.Node) {
		if list, ok := node.(*parse.ListNode); ok {
			nodes := []parse.Node{step}
			for _, n := range list.Nodes {
				nodes = append(nodes, n, step)
			}
			list.Nodes = nodes
		}
	})
}

func mapLiterals(tree *parse.Tree, f func(string) string) *parse.Tree {
	tree = tree.Copy()
	visit(tree.Root, func(node parse.Node) {
		switch n := node.(type) {
		case *parse.TextNode:
			n.Text = []byte(f(string(n.Text)))
		case *parse.StringNode:
			parts := strings.Split(n.Text, "%s") // where printf may complete a token
			for i, part := range parts {
				parts[i] = f(part)
			}
			n.Text = strings.Join(parts, "%s")
		}
	})
	return tree
}
