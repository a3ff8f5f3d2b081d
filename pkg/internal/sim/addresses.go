package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	compute "google.golang.org/api/compute/v1"
)

const premiumTier = "PREMIUM"

// address is a static external address.
type address struct {
	name, ip, tier, description string
	labels                      map[string]string
	region                      *location
}

func addressName(a *address) string { return a.name }

func (a *address) path() string { return a.region.path + "/addresses/" + a.name }

// addressBook knows every external IP.
type addressBook struct {
	issued  int
	holders map[string]*instance
	static  map[string]*address
}

// issue takes from the range set aside for benchmarks, which routes nowhere.
func (b *addressBook) issue() string {
	b.issued++
	return netip.AddrFrom4([4]byte{198, byte(18 + b.issued>>16&1), byte(b.issued >> 8), byte(b.issued)}).String()
}

func (b *addressBook) reserve(a *address) {
	if a.ip == "" {
		a.ip = b.issue()
	}
	b.static[a.ip] = a
	a.region.addresses = insert(a.region.addresses, addressName, a)
}

func (ip ExternalIP) split() (kind ExternalIP, tier string) {
	name, tier, _ := strings.Cut(string(ip), "/")
	return ExternalIP(name), cmp.Or(strings.ToUpper(tier), premiumTier)
}

func (s *Server) describeInterfaces(vm *instance) []any {
	externals := vm.spec.ExternalIPs
	if len(externals) == 0 {
		externals = []ExternalIP{NoExternalIP}
	}
	var interfaces []any
	for i, external := range externals {
		network, host := "default", s.nextSerial()+1
		if i > 0 {
			network = "net-" + strconv.Itoa(i)
		}
		nic := object{
			"kind": "compute#networkInterface", "name": "nic" + strconv.Itoa(i), "stackType": "IPV4_ONLY",
			"network":    link(vm.zone.project.path() + "/global/networks/" + network),
			"subnetwork": link(s.regionAround(vm.zone).path + "/subnetworks/" + network),
			"networkIP":  netip.AddrFrom4([4]byte{10, byte(128 + host>>16), byte(host >> 8), byte(host)}).String(),
		}
		if kind, tier := external.split(); kind != NoExternalIP {
			nic["accessConfigs"] = []any{object{
				"kind": "compute#accessConfig", "type": "ONE_TO_ONE_NAT", "name": "external-nat", "networkTier": tier,
			}}
		}
		interfaces = append(interfaces, nic)
	}
	return interfaces
}

func (vm *instance) accessConfigs() []object {
	var configs []object
	for _, nic := range elements[object](vm.doc, "networkInterfaces") {
		configs = append(configs, elements[object](nic, "accessConfigs")...)
	}
	return configs
}

func (s *Server) attachReservedIPs(vm *instance) {
	region, interfaces := s.regionAround(vm.zone), elements[object](vm.doc, "networkInterfaces")
	for i, external := range vm.spec.ExternalIPs {
		kind, tier := external.split()
		if kind != Reserved || i >= len(interfaces) {
			continue
		}
		// The zone's letter tells apart like-named VMs of one region.
		name := derivedName(vm.name, "ip"+strings.TrimPrefix(vm.zone.name, region.name)+strconv.Itoa(i))
		reserved, survivesRecreation := find(region.addresses, addressName, name)
		if !survivesRecreation {
			reserved = &address{name: name, tier: tier, region: region}
			s.ips.reserve(reserved)
		}
		for _, access := range elements[object](interfaces[i], "accessConfigs") {
			access["natIP"], s.ips.holders[reserved.ip] = reserved.ip, vm
		}
	}
}

func (s *Server) assignEphemeralIPs(vm *instance) {
	for _, access := range vm.accessConfigs() {
		if text(access, "natIP") == "" {
			access["natIP"] = s.ips.issue()
		}
		s.ips.holders[text(access, "natIP")] = vm
	}
}

func (s *Server) releaseEphemeralIPs(vm *instance) {
	for _, access := range vm.accessConfigs() {
		if ip := text(access, "natIP"); s.ips.static[ip] == nil {
			delete(access, "natIP")
			delete(s.ips.holders, ip)
		}
	}
}

func (s *Server) insertAddress(r *request) (any, error) {
	var sent compute.Address
	if err := r.decode(&sent); err != nil {
		return nil, err
	}
	a := &address{
		name: sent.Name, ip: sent.Address, tier: cmp.Or(sent.NetworkTier, premiumTier),
		description: sent.Description, labels: sent.Labels, region: r.place,
	}
	if !namePattern.MatchString(a.name) {
		return nil, invalidName(a.name)
	}
	if sent.AddressType == "INTERNAL" {
		return nil, invalidField("resource.addressType", sent.AddressType, "Only external addresses are simulated.")
	}
	if err := s.checkReservable(a); err != nil {
		return nil, err
	}
	return s.submit(r, work{targetPath: a.path(), takes: s.timing.Other, steps: atEnd(func(*operation) error {
		if err := s.checkReservable(a); err != nil {
			return err
		}
		if len(a.region.addresses) >= s.addressQuota {
			return refuse(http.StatusForbidden, "quotaExceeded", "QUOTA_EXCEEDED",
				fmt.Sprintf("Quota 'STATIC_ADDRESSES' exceeded.  Limit: %d.0 in region %s.", s.addressQuota, a.region.name))
		}
		s.ips.reserve(a)
		return nil
	})})
}

func (s *Server) checkReservable(a *address) error {
	if _, taken := find(a.region.addresses, addressName, a.name); taken {
		return alreadyExists(a.path())
	}
	if a.ip == "" {
		return nil
	}
	if s.ips.static[a.ip] != nil {
		return invalidField("resource.address", a.ip, "Specified IP address is already reserved.")
	}
	holder := s.ips.holders[a.ip]
	if holder == nil || s.regionAround(holder.zone) != a.region {
		return invalidField("resource.address", a.ip, "Specified IP address is not allocated to the project or does not belong to the specified scope.")
	}
	for _, access := range holder.accessConfigs() {
		if text(access, "natIP") == a.ip && cmp.Or(text(access, "networkTier"), premiumTier) != a.tier {
			return invalidField("resource.networkTier", a.tier, "The network tier must match that of the address in use.")
		}
	}
	return nil
}

func (s *Server) getAddress(r *request) (any, error) {
	a, ok := find(r.place.addresses, addressName, r.name)
	if !ok {
		return nil, notFound(r.path)
	}
	return s.renderAddress(a), nil
}

func (s *Server) listAddresses(r *request) (any, error) {
	return collection[*address]{"addressList", addressName, s.renderAddress}.list(s, r, r.place.addresses)
}

func (s *Server) renderAddress(a *address) any {
	shown := &compute.Address{
		Kind: "compute#address", Id: s.idOf(a.path()), Name: a.name, SelfLink: link(a.path()), CreationTimestamp: s.created,
		Region: link(a.region.path), Address: a.ip, AddressType: "EXTERNAL", NetworkTier: a.tier, Status: "RESERVED",
		Description: a.description, Labels: a.labels,
	}
	if holder := s.ips.holders[a.ip]; holder != nil {
		shown.Status, shown.Users = "IN_USE", []string{link(holder.path)}
	}
	return shown
}
