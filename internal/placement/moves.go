package placement

import "slices"

// nodesAtOnce is how many nodes are compared for one pod, if one of those will do. A scheduler compares no more either.
const nodesAtOnce = 100

// PlaceInTurn finds room for several pods, each beside those before it. The result is parallel to the pods.
func PlaceInTurn(pods []*Constraints, nodes []Node) []Room {
	nodes = slices.Clone(nodes)
	rooms := make([]Room, len(pods))
	for i, c := range pods {
		for some := range slices.Chunk(nodes, nodesAtOnce) {
			if room := c.FindRoom(some); room.Node != "" && (rooms[i].Node == "" || room.Score > rooms[i].Score) {
				rooms[i] = room
			}
			if rooms[i].IsAligned() {
				break
			}
		}
		if chosen := slices.IndexFunc(nodes, func(n Node) bool { return n.Name == rooms[i].Node }); chosen >= 0 {
			nodes[chosen].Held = append(slices.Clip(nodes[chosen].Held), c.pod)
		}
	}
	return rooms
}
