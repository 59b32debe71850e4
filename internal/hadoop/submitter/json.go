package submitter

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"reflect"
)

var hadoopJSONOptions = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
	json.WithUnmarshalers(json.UnmarshalFromFunc(decodeByTargetType)),
)

// DecodeJSON decodes the member rootName of the JSON object in body, a response of
// one of Hadoop's web servers. A missing member is an error.
func DecodeJSON(body io.Reader, rootName string, into any) error {
	var members map[string]jsontext.Value
	if err := json.UnmarshalRead(body, &members, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return err
	}
	root, found := members[rootName]
	if !found {
		return fmt.Errorf("the JSON object has no member %q", rootName)
	}
	return json.Unmarshal(root, into, hadoopJSONOptions)
}

// decodeByTargetType accepts the JSON that Hadoop 3.5 derives from XML without a schema:
// a list of one element is that element, an element without children is "", and
// a scalar is a string, a number or a boolean according to its text, not its Java type.
func decodeByTargetType(decoder *jsontext.Decoder, pointer any) error {
	target, token := reflect.ValueOf(pointer).Elem(), decoder.PeekKind()
	switch kind := target.Kind(); {
	case kind == reflect.Slice && token == '{':
		target.Set(reflect.MakeSlice(target.Type(), 1, 1))
		return json.UnmarshalDecode(decoder, target.Index(0).Addr().Interface())
	case kind == reflect.String && token != '"' && token != 'n':
		value, err := decoder.ReadValue()
		target.SetString(string(value))
		return err
	case kind != reflect.String && token == '"':
		text, err := decoder.ReadToken()
		if err != nil || text.String() == "" {
			return err
		}
		return json.Unmarshal([]byte(text.String()), pointer)
	}
	return errors.ErrUnsupported // selects the default decoding
}
