package storage_test

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// fakeS3 is one bucket in memory, so that the suite covers S3 with Go alone. Its pages are short.
type fakeS3 struct {
	mu      sync.Mutex
	objects map[string]*fakeObject
	uploads map[string]*fakeObject
	nextID  int
}

type fakeObject struct {
	key, job string
	parts    map[int][]byte
	data     []byte
}

const fakePageSize = 40

func newFakeS3() *fakeS3 {
	return &fakeS3{objects: map[string]*fakeObject{}, uploads: map[string]*fakeObject{}}
}

func etag(data []byte) string { return fmt.Sprintf(`"%x"`, md5.Sum(data)) }

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code)
}

func escape(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text))
	return b.String()
}

func (s *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	sum := md5.Sum(body)
	if claimed := r.Header.Get("Content-Md5"); err != nil || (claimed != "" && claimed != base64.StdEncoding.EncodeToString(sum[:])) {
		refuse(w, http.StatusBadRequest, "BadDigest")
		return
	}
	answer := httptest.NewRecorder() // so that a slow reader does not hold the lock
	s.mu.Lock()
	s.serve(answer, r, body)
	s.mu.Unlock()
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (s *fakeS3) serve(w http.ResponseWriter, r *http.Request, body []byte) {
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	query, job := r.URL.Query(), r.Header.Get("X-Amz-Meta-Bobbin-Job")
	object := s.objects[key]
	switch {
	case bucket != testBucket:
		refuse(w, http.StatusNotFound, "NoSuchBucket")
	case query.Has("list-type"):
		s.list(w, r)
	case query.Has("uploads") && key == "":
		fmt.Fprint(w, "<ListMultipartUploadsResult>")
		for id, upload := range s.uploads {
			if strings.HasPrefix(upload.key, query.Get("prefix")) {
				fmt.Fprintf(w, "<Upload><Key>%s</Key><UploadId>%s</UploadId></Upload>", escape(upload.key), id)
			}
		}
		fmt.Fprint(w, "</ListMultipartUploadsResult>")
	case query.Has("uploads"):
		s.nextID++
		s.uploads[strconv.Itoa(s.nextID)] = &fakeObject{key: key, job: job, parts: map[int][]byte{}}
		fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%d</UploadId></InitiateMultipartUploadResult>", s.nextID)
	case object != nil && r.Header.Get("If-None-Match") == "*":
		refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	case query.Has("uploadId"):
		s.serveUpload(w, r, body)
	case r.Header.Get("X-Amz-Copy-Source") != "":
		source, _ := url.PathUnescape(r.Header.Get("X-Amz-Copy-Source"))
		s.objects[key] = s.objects[strings.TrimPrefix(source, testBucket+"/")]
		fmt.Fprint(w, "<CopyObjectResult></CopyObjectResult>")
	case r.Method == http.MethodPut:
		s.objects[key] = &fakeObject{job: job, data: body}
	case r.Method == http.MethodDelete:
		delete(s.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case object == nil:
		refuse(w, http.StatusNotFound, "NoSuchKey")
	default:
		w.Header().Set("ETag", etag(object.data))
		w.Header().Set("X-Amz-Meta-Bobbin-Job", object.job)
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(object.data))
	}
}

func (s *fakeS3) serveUpload(w http.ResponseWriter, r *http.Request, body []byte) {
	id := r.URL.Query().Get("uploadId")
	upload := s.uploads[id]
	switch {
	case upload == nil:
		refuse(w, http.StatusNotFound, "NoSuchUpload")
	case r.Method == http.MethodPut:
		number, _ := strconv.Atoi(r.URL.Query().Get("partNumber"))
		upload.parts[number] = body
		w.Header().Set("ETag", etag(body))
	case r.Method == http.MethodDelete:
		delete(s.uploads, id)
		w.WriteHeader(http.StatusNoContent)
	default:
		var request struct{ Part []struct{ PartNumber int } }
		_ = xml.Unmarshal(body, &request)
		for _, part := range request.Part {
			upload.data = append(upload.data, upload.parts[part.PartNumber]...)
		}
		s.objects[upload.key] = upload
		delete(s.uploads, id)
		fmt.Fprintf(w, "<CompleteMultipartUploadResult><Bucket>%s</Bucket></CompleteMultipartUploadResult>", testBucket)
	}
}

func (s *fakeS3) list(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	prefix, entries := query.Get("prefix"), map[string]string{}
	for key, object := range s.objects {
		rest, ok := strings.CutPrefix(key, prefix)
		if !ok {
			continue
		}
		if dir, _, below := strings.Cut(rest, "/"); below && query.Get("delimiter") != "" {
			entries[prefix+dir+"/"] = fmt.Sprintf("<CommonPrefixes><Prefix>%s/</Prefix></CommonPrefixes>", escape(prefix+dir))
		} else {
			entries[key] = fmt.Sprintf("<Contents><Key>%s</Key><Size>%d</Size><ETag>%s</ETag></Contents>", escape(key), len(object.data), etag(object.data))
		}
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool { return key <= query.Get("continuation-token") })
	fmt.Fprint(w, "<ListBucketResult>")
	if len(keys) > fakePageSize {
		keys = keys[:fakePageSize]
		fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", escape(keys[len(keys)-1]))
	}
	for _, key := range keys {
		fmt.Fprint(w, entries[key])
	}
	fmt.Fprint(w, "</ListBucketResult>")
}
