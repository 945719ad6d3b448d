package protocol

import (
	"testing"

	"knockon.dev/go/internal/pb"
)

func TestABodyThatRefersToTheDictionaryOpensAfterItsHead(t *testing.T) {
	const want = `{"spec":{"restartPolicy":"Always","terminationGracePeriodSeconds":30}}`
	frame := []byte("\x28\xb5\x2f\xfd\x20\x46\x75\x00\x00\x18\x7b\x7d\x7d\x02\x00\x2f\x15\x3c\x10\x13\xda\xb9\x02")
	for _, head := range []string{"", `{"template":`} {
		objects, err := Unpack(&pb.RunResponse_Item{Head: []byte(head), Body: &pb.RunResponse_Item_Whole{Whole: frame}})
		if err != nil || string(objects[0].JSON) != head+want {
			t.Fatalf("got %v, %v", objects, err)
		}
	}
}
