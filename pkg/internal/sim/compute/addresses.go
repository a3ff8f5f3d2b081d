package compute

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const premiumTier = "PREMIUM"

// address is a static external address.
type address struct {
	name, ip, tier, description string
	labels                      map[string]string
	region                      *location
}

func addressName(a *address) string { return a.name }

func (a *address) path() string { return a.region.Path + "/addresses/" + a.name }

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

// issueIPv6 takes from the range set aside for documentation. Like Google, it writes the zeros out.
func (b *addressBook) issueIPv6() string {
	b.issued++
	return fmt.Sprintf("2001:db8:%x:0:0:0:0:0", b.issued)
}

// spelled gives an IPv6 address as the book has it.
func spelled(ip string) string {
	parsed, err := netip.ParseAddr(ip)
	if err != nil || parsed.Is4() {
		return ip
	}
	var groups []string
	for pair := range slices.Chunk(parsed.AsSlice(), 2) {
		groups = append(groups, fmt.Sprintf("%x", binary.BigEndian.Uint16(pair)))
	}
	return strings.Join(groups, ":")
}

func isIPv6(access object) bool { return jsondoc.Text(access, "type") == "DIRECT_IPV6" }

func addressField(access object) string {
	if isIPv6(access) {
		return "externalIpv6"
	}
	return "natIP"
}

func addressOf(access object) string { return jsondoc.Text(access, addressField(access)) }

func (b *addressBook) reserve(a *address) {
	if a.ip == "" {
		a.ip = b.issue()
	}
	b.static[a.ip] = a
	a.region.addresses = core.InsertSorted(a.region.addresses, addressName, a)
}

func (ip ExternalIP) split() (kind ExternalIP, tier string) {
	name, tier, _ := strings.Cut(string(ip), "/")
	return ExternalIP(name), cmp.Or(strings.ToUpper(tier), premiumTier)
}

// networkRegion is the VM's region in the project that owns its networks.
func (s *Service) networkRegion(vm *instance) *location {
	return s.region(cmp.Or(vm.spec.HostProject, vm.zone.Project.ID), core.RegionOf(vm.zone.Name))
}

func (s *Service) describeInterfaces(vm *instance) []any {
	externals := vm.spec.ExternalIPs
	if len(externals) == 0 {
		externals = []ExternalIP{NoExternalIP}
	}
	var interfaces []any
	for i, external := range externals {
		network, host := "default", s.core.NextSerial()+1
		if i > 0 {
			network = "net-" + strconv.Itoa(i)
		}
		nic := object{
			"kind": "compute#networkInterface", "name": "nic" + strconv.Itoa(i), "stackType": "IPV4_ONLY",
			"network":    Link(s.networkRegion(vm).Project.Path() + "/global/networks/" + network),
			"subnetwork": Link(s.networkRegion(vm).Path + "/subnetworks/" + network),
			"networkIP":  netip.AddrFrom4([4]byte{10, byte(128 + host>>16), byte(host >> 8), byte(host)}).String(),
		}
		if kind, tier := external.split(); kind != NoExternalIP {
			nic["accessConfigs"] = []any{object{
				"kind": "compute#accessConfig", "type": "ONE_TO_ONE_NAT", "name": "external-nat", "networkTier": tier,
			}}
		}
		if i == 0 && vm.spec.ExternalIPv6 != "" {
			nic["stackType"], nic["ipv6AccessConfigs"] = "IPV4_IPV6", []any{object{
				"kind": "compute#accessConfig", "type": "DIRECT_IPV6", "name": "external-ipv6", "networkTier": premiumTier,
				"externalIpv6PrefixLength": 96,
			}}
		}
		interfaces = append(interfaces, nic)
	}
	return interfaces
}

func (vm *instance) accessConfigs() []object {
	var configs []object
	for _, nic := range jsondoc.Elements[object](vm.doc, "networkInterfaces") {
		configs = slices.Concat(configs, jsondoc.Elements[object](nic, "accessConfigs"), jsondoc.Elements[object](nic, "ipv6AccessConfigs"))
	}
	return configs
}

func (s *Service) attachReservedIPs(vm *instance) {
	interfaces := jsondoc.Elements[object](vm.doc, "networkInterfaces")
	for i, external := range vm.spec.ExternalIPs {
		kind, tier := external.split()
		if kind != Reserved && kind != ReservedInHost || i >= len(interfaces) {
			continue
		}
		region := s.regionAround(vm.zone)
		if kind == ReservedInHost {
			region = s.networkRegion(vm)
		}
		// The zone's letter tells apart like-named VMs of one region.
		name := derivedName(vm.name, "ip"+strings.TrimPrefix(vm.zone.Name, region.Name)+strconv.Itoa(i))
		reserved, survivesRecreation := core.FindSorted(region.addresses, addressName, name)
		if !survivesRecreation {
			reserved = &address{name: name, tier: tier, region: region}
			s.ips.reserve(reserved)
		}
		for _, access := range jsondoc.Elements[object](interfaces[i], "accessConfigs") {
			access["natIP"], s.ips.holders[reserved.ip] = reserved.ip, vm
		}
	}
}

func (s *Service) assignEphemeralIPs(vm *instance) {
	for _, access := range vm.accessConfigs() {
		switch {
		case addressOf(access) != "":
		case !isIPv6(access):
			access["natIP"] = s.ips.issue()
		default:
			access["externalIpv6"] = s.ips.issueIPv6()
			if vm.spec.ExternalIPv6 == Reserved {
				s.ips.reserve(&address{name: derivedName(vm.name, "ipv6"), ip: addressOf(access), tier: premiumTier, region: s.regionAround(vm.zone)})
			}
		}
		s.ips.holders[addressOf(access)] = vm
	}
}

func (s *Service) releaseEphemeralIPs(vm *instance) {
	for _, access := range vm.accessConfigs() {
		if ip := addressOf(access); s.ips.static[ip] == nil {
			delete(access, addressField(access))
			delete(s.ips.holders, ip)
		}
	}
}

func (s *Service) insertAddress(r *core.Request) (any, error) {
	var sent computeapi.Address
	if err := r.Decode(&sent); err != nil {
		return nil, err
	}
	a := &address{
		name: sent.Name, ip: spelled(sent.Address), tier: cmp.Or(sent.NetworkTier, premiumTier),
		description: sent.Description, labels: sent.Labels, region: s.placeOf(r),
	}
	if !core.NamePattern.MatchString(a.name) {
		return nil, invalidName(a.name)
	}
	if sent.AddressType == "INTERNAL" {
		return nil, core.InvalidField("resource.addressType", sent.AddressType, "Only external addresses are simulated.")
	}
	if err := s.checkReservable(a); err != nil {
		return nil, err
	}
	return s.submit(r, core.Work{TargetPath: a.path(), Takes: s.core.Timing.Other, Steps: core.AtEnd(func(*core.Operation) error {
		if err := s.checkReservable(a); err != nil {
			return err
		}
		if len(a.region.addresses) >= s.addressQuota {
			return core.Refuse(http.StatusForbidden, "quotaExceeded", "QUOTA_EXCEEDED",
				fmt.Sprintf("Quota 'STATIC_ADDRESSES' exceeded.  Limit: %d.0 in region %s.", s.addressQuota, a.region.Name))
		}
		s.ips.reserve(a)
		return nil
	})})
}

func (s *Service) checkReservable(a *address) error {
	if _, taken := core.FindSorted(a.region.addresses, addressName, a.name); taken {
		return core.AlreadyExists(a.path())
	}
	if a.ip == "" {
		return nil
	}
	if s.ips.static[a.ip] != nil {
		return core.InvalidField("resource.address", a.ip, "Specified IP address is already reserved.")
	}
	holder := s.ips.holders[a.ip]
	if holder == nil || s.regionAround(holder.zone) != a.region {
		return core.InvalidField("resource.address", a.ip,
			"Specified IP address is not allocated to the project or does not belong to the specified scope.")
	}
	for _, access := range holder.accessConfigs() {
		if addressOf(access) == a.ip && cmp.Or(jsondoc.Text(access, "networkTier"), premiumTier) != a.tier {
			return core.InvalidField("resource.networkTier", a.tier, "The network tier must match that of the address in use.")
		}
	}
	return nil
}

func (s *Service) getAddress(r *core.Request) (any, error) {
	a, ok := core.FindSorted(s.placeOf(r).addresses, addressName, r.Name)
	if !ok {
		return nil, core.NotFoundError(r.Path)
	}
	return s.renderAddress(a), nil
}

func (s *Service) listAddresses(r *core.Request) (any, error) {
	return collection[*address]{"addressList", addressName, s.renderAddress}.list(s, r, s.placeOf(r).addresses)
}

func (s *Service) renderAddress(a *address) any {
	shown := &computeapi.Address{
		Kind: "compute#address", Id: s.core.IDOf(a.path()), Name: a.name, SelfLink: Link(a.path()), CreationTimestamp: s.created,
		Region: Link(a.region.Path), Address: a.ip, AddressType: "EXTERNAL", NetworkTier: a.tier, Status: "RESERVED",
		Description: a.description, Labels: a.labels,
	}
	if holder := s.ips.holders[a.ip]; holder != nil {
		shown.Status, shown.Users = "IN_USE", []string{Link(holder.path)}
	}
	return shown
}
