package descriptors

import "testing"

func TestConnectionsLeaveRoomForTheLog(t *testing.T) {
	for _, limit := range []int{256, 1024, 65536} {
		shares := sharesOf(limit)
		left := limit - shares.Binary - shares.HTTP - shares.WebSocket
		if left < 128 || shares.HTTP < 10 || shares.Binary < limit/4 {
			t.Errorf("a limit of %d gives %+v, and leaves %d", limit, shares, left)
		}
	}
}
