package template

import (
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"sluice.dev/sluice/internal/limits"
)

// A program reaches the outside only through these. No source can spell them, since they hold a space.
const (
	hookVariable = "hook variable"
	hookCall     = "hook call"
	hookWeigh    = "hook weigh"
	// beforeSort is a function that pays for sorting a list, and passes it on.
	beforeSort = "a sort"
)

// hooks take the evaluation first, which is the program's environment. The virtual machine calls functions of
// this form without reflection.
var hooks = conf.FunctionsTable{
	hookVariable: {Name: hookVariable, Func: func(in ...any) (any, error) { return in[0].(*evaluation).variable(in[1].(bool), in[2:]...) }},
	hookCall:     {Name: hookCall, Func: func(in ...any) (any, error) { return in[0].(*evaluation).call(in[1].(string), in[2:]...) }},
	hookWeigh:    {Name: hookWeigh, Func: func(in ...any) (any, error) { return in[1], in[0].(*evaluation).use(in[1]) }},
}

// programs is sized in bytes of source. A program takes up to some hundred times as much.
var programs = cache[*compiled]{limit: 128 << 10}

type compiled struct {
	program   *vm.Program
	variables []Variable
}

func compile(source string) (*compiled, error) {
	if err := checkLength("expression", source); err != nil {
		return nil, err
	}
	if cached, ok := programs.get(source); ok {
		return cached, nil
	}
	source = strings.Clone(source) // The cache must not keep alive the script that this was cut from.
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, expressionError(source, err)
	}
	r := rewriter{done: map[ast.Node]rewritten{}, maxSize: 2*len(source) + 64}
	tree.Node = r.weighed(tree.Node, false)
	if r.err != nil {
		return nil, expressionError(source, r.err)
	}
	program, err := compiler.Compile(tree, &conf.Config{ShortCircuit: true, Functions: hooks})
	if err != nil {
		return nil, expressionError(source, err)
	}
	result := &compiled{program: program, variables: r.variables}
	programs.add(source, result, max(len(source), r.size)+elementCost)
	return result, nil
}

func checkLength(kind, source string) error {
	if len(source) > limits.ExpressionBytes {
		return fmt.Errorf("%s is %d bytes long, over the limit of %d", kind, len(source), limits.ExpressionBytes)
	}
	return nil
}

// rewriter turns each variable into a look-up, and has each operand weighed before it is used.
// Its methods take whether the node may be nil without harm.
type rewriter struct {
	variables []Variable
	declared  []string
	err       error

	// The parser uses one node twice for `a < b < c` and for `a ?: b`. size counts it each time, as the compiler will.
	done          map[ast.Node]rewritten
	size, maxSize int
}

type rewritten struct {
	node ast.Node
	size int
}

func hook(name string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: append([]ast.Node{&ast.IdentifierNode{Value: "$env"}}, arguments...)}
}

func (r *rewriter) weighed(node ast.Node, optional bool) ast.Node {
	if predicate, ok := node.(*ast.PredicateNode); ok {
		predicate.Node = r.weighed(predicate.Node, optional)
		return predicate
	}
	return hook(hookWeigh, r.rewrite(node, optional))
}

func (r *rewriter) weighAll(nodes []ast.Node, optional bool) []ast.Node {
	for i, node := range nodes {
		nodes[i] = r.weighed(node, optional)
	}
	return nodes
}

func (r *rewriter) rewrite(node ast.Node, optional bool) ast.Node {
	before := r.size
	result, shared := r.done[node]
	if !shared {
		result.node = r.replace(node, optional)
		result.size = r.size - before + 1
		r.done[node] = result
	}
	if r.size = before + result.size; r.size > r.maxSize && r.err == nil {
		r.err = fmt.Errorf("%w: nested ?: or comparisons expand it to %d parts or more, over the limit of %d for its length",
			ErrTooCostly, r.size, r.maxSize)
	}
	return result.node
}

func (r *rewriter) replace(node ast.Node, optional bool) ast.Node {
	switch n := node.(type) {
	case *ast.IdentifierNode, *ast.MemberNode:
		return r.member(node, optional)
	case *ast.CallNode:
		return hook(hookWeigh, r.call(n, optional))
	case *ast.BuiltinNode:
		return hook(hookWeigh, r.builtin(n, optional))
	case *ast.BinaryNode:
		return r.binary(n, optional)
	case *ast.ChainNode:
		n.Node = r.rewrite(n.Node, true)
	case *ast.UnaryNode:
		n.Node = r.weighed(n.Node, optional)
	case *ast.SliceNode:
		n.Node, n.From, n.To = r.weighed(n.Node, optional), r.rewrite(n.From, optional), r.rewrite(n.To, optional)
	case *ast.ConditionalNode:
		n.Cond, n.Exp1, n.Exp2 = r.weighed(n.Cond, optional), r.rewrite(n.Exp1, optional), r.rewrite(n.Exp2, optional)
	case *ast.VariableDeclaratorNode:
		n.Value = r.weighed(n.Value, optional)
		r.declared = append(r.declared, n.Name)
		n.Expr = r.rewrite(n.Expr, optional)
		r.declared = r.declared[:len(r.declared)-1]
	case *ast.SequenceNode:
		r.weighAll(n.Nodes, optional)
	case *ast.ArrayNode:
		r.weighAll(n.Nodes, optional)
	case *ast.MapNode:
		for _, pair := range n.Pairs {
			r.rewrite(pair, optional)
		}
	case *ast.PairNode:
		n.Key, n.Value = r.weighed(n.Key, optional), r.weighed(n.Value, optional)
	}
	return node
}

func (r *rewriter) binary(n *ast.BinaryNode, optional bool) ast.Node {
	_, leftNil := n.Left.(*ast.NilNode)
	_, rightNil := n.Right.(*ast.NilNode)
	n.Left = r.weighed(n.Left, optional || rightNil || n.Operator == "??")
	n.Right = r.weighed(n.Right, optional || leftNil)
	if n.Operator == "matches" || n.Operator == ".." {
		return hook(hookCall, &ast.StringNode{Value: n.Operator}, n.Left, n.Right)
	}
	return n
}

func (r *rewriter) builtin(n *ast.BuiltinNode, optional bool) ast.Node {
	if n.Name == "len" && len(n.Arguments) == 1 { // The length of a list is free, however heavy the list.
		return hook(hookCall, &ast.StringNode{Value: n.Name}, r.rewrite(n.Arguments[0], optional))
	}
	r.weighAll(n.Arguments, optional)
	if n.Name == "sortBy" && len(n.Arguments) > 0 { // It takes a predicate, so only the compiler can call it.
		n.Arguments[0] = hook(hookCall, &ast.StringNode{Value: beforeSort}, n.Arguments[0])
	}
	if costs[n.Name] != nil {
		return hook(hookCall, slices.Insert(n.Arguments, 0, ast.Node(&ast.StringNode{Value: n.Name}))...)
	}
	return n
}

func (r *rewriter) call(n *ast.CallNode, optional bool) ast.Node {
	r.weighAll(n.Arguments, optional)
	root, members := splitMembers(n.Callee)
	name, complete := dottedName(root, members)
	if complete && (len(members) == 0 || strings.HasPrefix(name, "sprig.")) {
		if err := checkFunction(name); err != nil && r.err == nil {
			r.err = err
		}
		return hook(hookCall, slices.Insert(n.Arguments, 0, ast.Node(&ast.StringNode{Value: name}))...)
	}
	if method, ok := n.Callee.(*ast.MemberNode); ok {
		method.Node, method.Property = r.rewrite(method.Node, optional), r.weighed(method.Property, optional)
	} else {
		n.Callee = r.rewrite(n.Callee, optional)
	}
	return n
}

func (r *rewriter) member(node ast.Node, optional bool) ast.Node {
	root, members := splitMembers(node)
	name, complete := dottedName(root, members)
	identifier, named := root.(*ast.IdentifierNode)
	if !named || slices.Contains(r.declared, identifier.Value) {
		for _, member := range members {
			member.Property = r.weighed(member.Property, optional)
		}
		if !named {
			members[0].Node = r.rewrite(root, optional)
		}
		return node
	}
	r.variables = append(r.variables, Variable{Name: name, Partial: !complete, Optional: optional})
	arguments := []ast.Node{&ast.BoolNode{Value: optional}, &ast.StringNode{Value: identifier.Value}}
	for _, member := range members {
		arguments = append(arguments, r.rewrite(member.Property, optional))
	}
	return hook(hookVariable, arguments...)
}

// splitMembers takes a.b.c apart into a, and the accesses of b and c.
func splitMembers(node ast.Node) (root ast.Node, members []*ast.MemberNode) {
	for {
		member, ok := node.(*ast.MemberNode)
		if !ok {
			slices.Reverse(members)
			return node, members
		}
		members, node = append(members, member), member.Node
	}
}

// dottedName returns as much of a chain's name as is constant, and whether that is all of it.
func dottedName(root ast.Node, members []*ast.MemberNode) (string, bool) {
	identifier, ok := root.(*ast.IdentifierNode)
	if !ok {
		return "", false
	}
	parts := []string{identifier.Value}
	for _, member := range members {
		property, ok := member.Property.(*ast.StringNode)
		if !ok {
			break
		}
		parts = append(parts, property.Value)
	}
	return strings.Join(parts, "."), len(parts) > len(members)
}
