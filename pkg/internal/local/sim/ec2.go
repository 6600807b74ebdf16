package sim

import (
	"encoding/xml"
	"fmt"
	"net/url"
	"slices"
)

// VPC holds every simulated task. It has DNS names off.
const VPC = "vpc-00000000"

type networkInterface struct {
	ID      string `xml:"networkInterfaceId"`
	Address string `xml:"privateIpAddress"`
	Status  string `xml:"attachment>status"`
}

// describeInterfaces is the one operation of EC2's query protocol.
func (a *AWS) describeInterfaces(form url.Values) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var reply struct {
		XMLName    xml.Name           `xml:"DescribeNetworkInterfacesResponse"`
		Interfaces []networkInterface `xml:"networkInterfaceSet>item"`
	}
	for id, t := range a.tasks {
		facts := map[string]string{"vpc-id": VPC, "addresses.private-ip-address": t.address()}
		matches := t.View.Attachments[0].Status == "ATTACHED"
		for i := 1; matches && form.Has(fmt.Sprint("Filter.", i, ".Name")); i++ {
			matches = slices.Contains(form[fmt.Sprint("Filter.", i, ".Value.1")], facts[form.Get(fmt.Sprint("Filter.", i, ".Name"))])
		}
		if matches {
			reply.Interfaces = append(reply.Interfaces, networkInterface{ID: "eni-" + id[:17], Address: t.address(), Status: "attached"})
		}
	}
	return xml.Marshal(reply)
}
